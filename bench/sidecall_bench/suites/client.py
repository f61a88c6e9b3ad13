"""What the Python client costs the program that uses it, beside the same request made with aiohttp alone."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator

from sidecall import Client

from .. import gateway, nginx
from ..answers import MARK
from ..api import KEY, session
from ..lab import Lab, Process, require
from ..report import Table

DISPATCHES = 2_000

# From a tool call's id to its content.
Dispatch = Callable[[str], Awaitable[str]]


def run(lab: Lab) -> Iterator[Table]:
    endpoint = nginx.start_endpoint(lab)
    yield asyncio.run(compare(lab, gateway.start(lab, gateway.read_and_write(f"{endpoint.server.url}/small"))))


async def compare(lab: Lab, server: Process) -> Table:
    arguments = gateway.arguments()
    async with session(server) as plain, Client(server.url, KEY) as client, client.call() as call:

        async def with_aiohttp(tool_call_id: str) -> str:
            body = {"name": "read", "call_id": call.id, "tool_call_id": tool_call_id, "arguments": arguments}
            async with plain.post("/v1/dispatch", json=body) as answer:
                return str((await answer.json())["content"])

        async def with_client(tool_call_id: str) -> str:
            return (await call.dispatch("read", arguments, tool_call_id=tool_call_id)).content

        ways = {"aiohttp": with_aiohttp, "sidecall.Client": with_client}
        spells: dict[str, list[tuple[float, float]]] = {name: [] for name in ways if lab.wants(name)}
        for _ in range(lab.rounds):
            for name, each in spells.items():
                each.append(await spell(ways[name], lab.scaled(DISPATCHES)))

    table = Table("Python, for each of one read after another", ["", "The client's CPU, µs", "Time, µs"])
    for name, each in spells.items():
        table.add(name, *(f"{statistics.median(figures) * 1e6:.0f}" for figures in zip(*each, strict=True)))
    return table


async def spell(dispatch: Dispatch, count: int) -> tuple[float, float]:
    cpu, start = time.process_time(), time.perf_counter()
    for n in range(count):
        content = await dispatch(f"call_{start}_{n}")
        require(MARK in content, content)
    return (time.process_time() - cpu) / count, (time.perf_counter() - start) / count
