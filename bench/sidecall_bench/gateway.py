"""sidecall with its default settings, and the tool that most suites call."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from .api import KEY, Api, Json, Reply
from .lab import GATEWAY_CORE, PATIENCE_SECONDS, Lab, Process, environment_with, free_port

NO_LIMITS = {"per_second": 1_000_000, "in_flight": 1_000_000}
SECRET = "whsec_c2lnbmluZy1zZWNyZXQtb2YtdGhlLWJlbmNobWFya3M="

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


def arguments(note: str = "") -> Json:
    return {**json.loads(ARGUMENTS), "note": note}


def binary() -> Path:
    return Path(os.environ["SIDECALL_BIN"]).resolve()


def tool(name: str, url: str, effect: str, parameters: Json = PARAMETERS, /, **settings: object) -> Json:
    function = {"name": name, "description": "Finds a table", "parameters": parameters}
    return {"type": "function", "function": function, "endpoint": {"url": url}, "effect": effect, **settings}


def many_tools(count: int, url: str, edition: int = 0) -> list[Json]:
    """Named `read_0000` and so on. No two have the same schema, so the gateway cannot share one among them."""
    titles = (f"Form {n}, edition {edition}." for n in range(count))
    return [tool(f"read_{n:04}", url, "read", PARAMETERS | {"title": title}) for n, title in enumerate(titles)]


def read_and_write(url: str) -> list[Json]:
    return [tool(effect, url, effect) for effect in ("read", "write")]


def tool_file(tools: Sequence[Json]) -> Json:
    return {"signing_secret": SECRET, "tools": tools}


def start(
    lab: Lab, tools: Sequence[Json] | None, *flags: str | Path, data_dir: str = "", under: Sequence[str] = ()
) -> Process:
    """Serves `tools` as the default tenant's file, on a new store unless `data_dir` names one."""
    port = free_port()
    line: list[str | Path] = [binary(), "serve", "--listen", f"127.0.0.1:{port}", "--allow", "127.0.0.1", *flags]
    if tools is not None:
        line += ["--config", write_config(lab, port, json.dumps(tool_file(tools)))]
    environment = {"SIDECALL_API_KEY": KEY, "SIDECALL_MASTER_KEY": "5c" * 32}
    process = lab.start([*under, *line, "--data-dir", data_dir or f"data-{port}"], port, GATEWAY_CORE, environment)
    Api(process).ok("GET", "/healthz")
    return process


def write_config(lab: Lab, port: int, text: str) -> Path:
    """Replaces, in one step, the tool file of the gateway on that port."""
    draft = lab.folder / f"draft-{port}"
    draft.write_text(text)
    return draft.replace(lab.folder / f"tools-{port}.json")


def add_tenant(server: Process, name: str, tools: Sequence[Json], limits: Json | None = None) -> str:
    """Makes a tenant with that id and those tools, and gives its key."""
    settings = {"name": name, "allow": ["127.0.0.1"]} | ({"limits": limits} if limits else {})
    key: str = Api(server).ok("PUT", f"/v1/tenants/{name}", settings).json()["api_key"]
    Api(server, key).ok("PUT", "/v1/config", {"tools": tools})
    return key


def command(lab: Lab, *words: str | Path, server: Process | None = None, under: Sequence[str] = ()) -> Reply:
    """Runs a sidecall command. The reply has its exit status, and all that it printed."""
    environment = environment_with({"SIDECALL_URL": server.url, "SIDECALL_API_KEY": KEY} if server else {})
    line: list[str | Path] = ["taskset", "-c", str(GATEWAY_CORE), *under, binary(), *words]
    start = time.perf_counter()
    done = subprocess.run(line, cwd=lab.folder, env=environment, capture_output=True, timeout=PATIENCE_SECONDS)
    return Reply(done.returncode, (done.stdout + done.stderr).decode(), time.perf_counter() - start)


def gauge(server: Process, name: str) -> float:
    return float(Api(server).ok("GET", "/metrics").text.split(f"\n{name} ")[1].split()[0])
