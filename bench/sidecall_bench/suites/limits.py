"""Each limit from just under and from far over, each time on a new gateway whose memory is capped.

Sizes here are the limits' own, and do not follow `--scale`.
"""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from .. import gateway, unruly
from ..api import KEY, Api, Json, Reply
from ..gateway import tool
from ..lab import Lab, Process, require
from ..report import Table, duration, mebibytes
from ..unruly import Unruly

KIB, MIB = 1 << 10, 1 << 20
CAP_BYTES = 1024 * MIB
UNDER_CAP = ["prlimit", f"--data={CAP_BYTES}"]
PER_SECOND, IN_FLIGHT, MAX_WAITING = 100, 200, 500
# So many arguments of a million bytes fit into the 128 MiB that a node holds.
MEGABYTES_HELD = 134
CLIENTS = 50


class Limit(NamedTuple):
    name: str
    attempt: Callable[["Trial", int], Reply]
    under: int
    over: int
    refusal: str


class Trial:
    def __init__(self, lab: Lab, endpoint: Unruly) -> None:
        self._lab, self._endpoint, self._url = lab, endpoint, f"{endpoint.server.url}/read/prompt"
        self.server: Process = gateway.start(lab, None, "--max-waiting", str(MAX_WAITING), under=UNDER_CAP)
        self._api = Api(self.server)
        self._tools = [
            tool("echo", self._url, "read", {"type": "object", "properties": {"note": {}}}),
            tool("hang", f"{endpoint.server.url}/read/hang", "read", timeout=120),
            tool("unpack", f"{endpoint.server.url}/gzip-of/{{{{args.note}}}}/bytes", "read"),
        ]
        self._api.ok("PUT", "/v1/config", {"tools": self._tools})

    def body(self, size: int) -> Reply:
        return self._echo(self._api, b'"%s"' % (b"x" * (size - 100)))

    def nesting(self, depth: int) -> Reply:
        return self._echo(self._api, b"[" * (depth - 2) + b"]" * (depth - 2))

    def call_id(self, length: int) -> Reply:
        return self._api.send("POST", "/v1/calls", {"call_id": "x" * length})

    def variables(self, count: int) -> Reply:
        return self._api.send("POST", "/v1/calls", {"vars": {f"v{n}": n for n in range(count)}})

    def variable_bytes(self, size: int) -> Reply:
        return self._api.send("POST", "/v1/calls", {"vars": {"v": "x" * (size - 10)}})

    def answer(self, size: int) -> Reply:
        return self._api.send("POST", "/v1/dispatch", {"name": "unpack", "arguments": gateway.arguments(str(size))})

    def tools(self, count: int) -> Reply:
        return self._api.send("PUT", "/v1/config", {"tools": gateway.many_tools(count, self._url)})

    def config(self, size: int) -> Reply:
        return self._api.send("PUT", "/v1/config", self._file_of(size))

    def file(self, size: int, command: str) -> Reply:
        (path := self._lab.folder / "large.json").write_bytes(self._file_of(size))
        return gateway.command(self._lab, command, path, under=UNDER_CAP)

    def per_second(self, count: int) -> Reply:
        limits = gateway.NO_LIMITS | {"per_second": PER_SECOND}
        return self._burst(gateway.add_tenant(self.server, "t", self._tools, limits), count, b"1")

    def in_flight(self, count: int) -> Reply:
        key = gateway.add_tenant(self.server, "t", self._tools, gateway.NO_LIMITS | {"in_flight": IN_FLIGHT})
        return self._crowd(count, IN_FLIGHT, "", key)

    def waiting(self, count: int) -> Reply:
        return self._crowd(count, MAX_WAITING, "", KEY)

    def buffered(self, count: int) -> Reply:
        return self._crowd(count, MEGABYTES_HELD, "x" * 1_000_000, KEY)

    def _crowd(self, count: int, room: int, note: str, key: str) -> Reply:
        """Of `count` dispatches, those that there is room for hang, but for the last."""
        held = min(count - 1, room)
        with self._endpoint.holding(self.server, "hang", held, key, note):
            return self._burst(key, count - held, json.dumps(note).encode())

    def _burst(self, key: str, count: int, note: bytes) -> Reply:
        """Gives the slowest refusal, or else the slowest answer."""

        def send(share: int) -> list[Reply]:
            api = Api(self.server, key)
            return [self._echo(api, note) for _ in range(share)]

        # Side by side, because each refusal comes after a pause.
        with ThreadPoolExecutor(CLIENTS) as pool:
            shares = pool.map(send, [len(range(first, count, CLIENTS)) for first in range(min(count, CLIENTS))])
            replies = [reply for share in shares for reply in share]
        return max(replies, key=lambda reply: (verdict(reply) != "accepted", reply.seconds))

    def _echo(self, api: Api, note: bytes) -> Reply:
        return api.send("POST", "/v1/dispatch", b'{"name":"echo","arguments":{"note":%s}}' % note)

    def _file_of(self, size: int) -> bytes:
        """A thousand tools, whose descriptions fill it."""
        tools: list[Json] = gateway.many_tools(1000, self._url)
        room = size - len(json.dumps(tools))
        for each in tools:
            each["function"]["description"] += "x" * (room // len(tools))
        return json.dumps(tools).encode()


LIMITS = [
    Limit("request body, 1 MiB", Trial.body, MIB, 100 * MIB, "413"),
    Limit("JSON nesting, 64", Trial.nesting, 64, 400_000, "200 invalid_arguments"),
    Limit("id, 128 characters", Trial.call_id, 128, 1_000_000, "400"),
    Limit("variables, 1,000", Trial.variables, 1_000, 50_000, "400"),
    Limit("variables, 256 KiB", Trial.variable_bytes, 256 * KIB, 1000 * KIB, "400"),
    Limit("endpoint's answer, 8 MiB unpacked", Trial.answer, 8 * MIB, 4096 * MIB, "200 bad_response"),
    Limit("tools, 5,000", Trial.tools, 5_000, 50_000, "400"),
    Limit("PUT /v1/config, 32 MiB", Trial.config, 32 * MIB, 128 * MIB, "413"),
    Limit("sidecall check, 32 MiB", partial(Trial.file, command="check"), 32 * MIB, 128 * MIB, "exit 2"),
    Limit("sidecall import, 32 MiB", partial(Trial.file, command="import"), 32 * MIB, 128 * MIB, "exit 2"),
    Limit(f"per_second, set to {PER_SECOND}", Trial.per_second, PER_SECOND, 2_000, "200 rate_limited"),
    Limit(f"in_flight, set to {IN_FLIGHT}", Trial.in_flight, IN_FLIGHT, 2_000, "200 rate_limited"),
    Limit(f"--max-waiting, set to {MAX_WAITING}", Trial.waiting, MAX_WAITING, 5_000, "200 rate_limited"),
    Limit("waiting arguments of 1 MB, 128 MiB", Trial.buffered, MEGABYTES_HELD, 400, "200 rate_limited"),
]


def run(lab: Lab) -> Iterator[Table]:
    endpoint = unruly.start(lab)
    table = Table(
        f"Limits, in {mebibytes(CAP_BYTES)} of memory", ["", "Size", "Answer", "Time", "Server's peak memory"]
    )
    faults = []
    for limit in LIMITS:
        for size, expected in [(limit.under, "accepted"), (limit.over, limit.refusal)] * lab.wants(limit.name):
            trial = Trial(lab, endpoint)
            reply = limit.attempt(trial, size)
            if not verdict(reply).startswith(expected):
                faults.append(f"{limit.name}, at {size}: {reply.status} {reply.text[-400:]}")
            Api(trial.server).ok("GET", "/readyz")
            peak = "" if is_exit(reply) else mebibytes(trial.server.peak_bytes())
            table.add(limit.name, f"{size:,}", verdict(reply), duration(reply.seconds), peak)
            trial.server.stop()
    yield table
    require(not faults, "\n".join(faults))


def is_exit(reply: Reply) -> bool:
    """Whether it comes from a command, and not from the server."""
    return reply.status < 100


def verdict(reply: Reply) -> str:
    if is_exit(reply):
        return f"exit {reply.status}" if reply.status else "accepted"
    error = reply.json().get("error")
    return f"{reply.status} {error['code']}" if error else "accepted"
