"""Load from wrk, with every answer checked, and what it cost the server."""

import random
import statistics
import subprocess
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .answers import MARK
from .api import KEY
from .gateway import ARGUMENTS
from .lab import Process, require

SCRIPT = Path(__file__).with_name("load.lua")
# What load.lua puts in place of each hole has a fixed length, so that Content-Length is known beforehand.
HOLES = {"<n>": 10, "<call>": 16, "<rising>": 16, "<any>": 4}
# Records that are written behind count too.
SETTLE_SECONDS = 0.1


@dataclass
class Load:
    server: Process
    path: str
    body: str
    wanted: Sequence[str] = (MARK,)
    headers: Mapping[str, str] = field(default_factory=dict)
    key: str = KEY
    # `<any>` is a number below this.
    choices: int = 1

    def request(self) -> str:
        growth = sum(self.body.count(hole) * (size - len(hole)) for hole, size in HOLES.items())
        headers = {
            "Host": f"127.0.0.1:{self.server.port}",
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/json",
            "Content-Length": len(self.body.encode()) + growth,
            **self.headers,
        }
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {self.path} HTTP/1.1\r\n{lines}\r\n{self.body}"


@dataclass
class Spell:
    requests: int
    per_second: float
    cpu_micros: float
    median_micros: float


def dispatch_body(name: str) -> str:
    return f'{{"name":"{name}","call_id":"<call>","tool_call_id":"call_<n>","arguments":{ARGUMENTS}}}'


def dispatches(server: Process, name: str, key: str = KEY) -> Load:
    return Load(server, "/v1/dispatch", dispatch_body(name), [MARK, '"outcome":"ok"', '"replayed":false'], key=key)


def with_rising_call_ids(load: Load) -> Load:
    return replace(load, body=load.body.replace("<call>", "<rising>"))


def bare(server: Process, answer: str) -> Load:
    """The same request, for nginx."""
    return Load(server, f"/{answer}", dispatch_body(answer))


def mcp_calls(server: Process, name: str) -> Load:
    body = f'{{"jsonrpc":"2.0","id":1<n>,"method":"tools/call","params":{{"name":"{name}","arguments":{ARGUMENTS}}}}}'
    headers = {
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": "2025-11-25",
        "X-Call-Id": "<call>",
    }
    return Load(server, "/mcp", body, [MARK, '"isError":false'], headers)


def apply(load: Load, seconds: int, connections: int = 64) -> Spell:
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout",
        "20s",
        "-s",
        str(SCRIPT),
        load.server.url,
    ]
    before = load.server.cpu_seconds()
    arguments = [str(random.getrandbits(48)), str(load.choices), load.request(), *load.wanted]
    output = subprocess.run([*command, "--", *arguments], check=True, capture_output=True, text=True).stdout
    time.sleep(SETTLE_SECONDS)
    cpu = load.server.cpu_seconds() - before
    *figures, example = output.split("RESULT ")[1].split(" ", 4)
    requests, micros, median, wrong = map(int, figures)
    require(
        requests and not wrong, f"{load.path}: {wrong} of {requests} answers were wrong or lost, such as: {example}"
    )
    return Spell(requests, requests / micros * 1e6, cpu / requests * 1e6, median)


def in_turns(
    loads: Mapping[str, Load], seconds: int, rounds: int, connections: int = 64, minor: Collection[str] = ()
) -> dict[str, list[Spell]]:
    """Warms each load up, then runs them in turn for some rounds, so that a machine's moods fall on all alike.

    The `minor` ones take part in the middle round only.
    """
    for load in loads.values():
        apply(load, 1, connections)
    spells: dict[str, list[Spell]] = {name: [] for name in loads}
    for turn in range(rounds):
        for name, load in loads.items():
            if name not in minor or turn == rounds // 2:
                spells[name].append(apply(load, seconds, connections))
    return spells


def median(spells: Sequence[Spell], figure: Callable[[Spell], float]) -> float:
    return statistics.median(map(figure, spells))
