"""sidecall with its default settings, and the tool that most suites call."""

import json
import os
import urllib.request
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .lab import GATEWAY_CORE, Lab, Process, free_port

KEY = "the-operator-key-of-the-benchmarks"
SECRET = "whsec_c2lnbmluZy1zZWNyZXQtb2YtdGhlLWJlbmNobWFya3M="

Json = dict[str, Any]

PARAMETERS: Json = {
    "type": "object",
    "properties": {
        "date": {"type": "string", "format": "date"},
        "guests": {"type": "integer", "minimum": 1},
        "area": {"type": "string", "enum": ["garden", "bar", "hall"]},
        "note": {"type": "string"},
    },
    "required": ["date", "guests"],
}

# `<n>` differs in each request, so that no write is a repeat of another.
ARGUMENTS = '{"date":"2027-03-04","guests":4,"area":"garden","note":"<n>"}'


def binary() -> Path:
    return Path(os.environ["SIDECALL_BIN"]).resolve()


def tool(name: str, url: str, effect: str, parameters: Json = PARAMETERS, **settings: object) -> Json:
    function = {"name": name, "description": "Finds a table", "parameters": parameters}
    return {"type": "function", "function": function, "endpoint": {"url": url}, "effect": effect, **settings}


def start(lab: Lab, tools: Sequence[Json] | None, *flags: str | Path, data_dir: str | None = None) -> Process:
    """Serves `tools` as the default tenant's file, on a new store unless `data_dir` names one."""
    port = free_port()
    command: list[str | Path] = [binary(), "serve", "--listen", f"127.0.0.1:{port}", "--allow", "127.0.0.1", *flags]
    if tools is not None:
        config = lab.folder / f"tools-{port}.json"
        config.write_text(json.dumps({"signing_secret": SECRET, "tools": tools}))
        command += ["--config", config]
    environment = {"SIDECALL_API_KEY": KEY, "SIDECALL_MASTER_KEY": "5c" * 32}
    process = lab.start([*command, "--data-dir", data_dir or f"data-{port}"], port, GATEWAY_CORE, environment)
    request(process, "GET", "/healthz")
    return process


def request(server: Process, method: str, path: str, body: object = None, key: str = KEY) -> Any:
    """One request, which must succeed. Gives the answer's JSON, or else its text."""
    data = None if body is None else json.dumps(body).encode()
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(server.url + path, data, headers, method=method), timeout=300) as answer:
        text = answer.read().decode()
        return json.loads(text) if answer.headers.get_content_type() == "application/json" else text
