"""Nodes on PostgreSQL, behind a balancer that sends each request to any of them.

The nodes share one core. The database shares the other with the load, the balancer and the endpoint, so the rates are
lower bounds, and the CPU times are what to size by.
"""

import asyncio
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import aiohttp
import uvloop

from .. import gateway, load, nginx, postgres
from ..api import session
from ..lab import LOAD_CORE, Lab, Process, require
from ..postgres import Postgres
from ..report import Table

CONNECTIONS = 64
COLUMNS = ["", "A second", "Nodes' CPU, µs", "Database's CPU, µs", "Bytes stored", "Bytes of write-ahead log"]

# Works for so many seconds, and gives how much it did.
Work = Callable[[int], int]


def run(lab: Lab) -> Iterator[Table]:
    tools = gateway.read_and_write(f"{nginx.start_endpoint(lab).server.url}/small")
    table = Table("On PostgreSQL with fsync, for each dispatch or call", COLUMNS)
    with postgres.running() as database:
        nodes: list[Process] = []
        for size in ["one node", "two nodes"]:
            nodes.append(gateway.start(lab, tools, "--database", database.url, "--stop-delay", "0"))
            balancer = nginx.start_proxy(lab, nodes, LOAD_CORE)
            rows: dict[str, Work] = {
                f"read, {size}": partial(dispatch, balancer, "read"),
                f"write, {size}": partial(dispatch, balancer, "write"),
                f"starting and ending a call, {size}": partial(start_and_end_calls, balancer),
            }
            for name, work in rows.items():
                if lab.wants(name):
                    table.add(name, *measure(work, lab.short_seconds, nodes, database))
        for node in nodes:
            node.stop()
    yield table


def measure(work: Work, seconds: int, nodes: Sequence[Process], database: Postgres) -> list[str]:
    def cpu_micros() -> list[float]:
        return [sum(node.cpu_seconds() for node in nodes) * 1e6, database.cpu_seconds() * 1e6]

    def sizes() -> list[float]:
        return [database.stored_bytes(), database.log_bytes()]

    work(1)
    # In this order, the questions about sizes are not counted as CPU.
    sizes_before, cpu_before = sizes(), cpu_micros()
    count = work(seconds)
    spent = zip(cpu_before + sizes_before, cpu_micros() + sizes(), strict=True)
    return [f"{count / seconds:,.0f}", *(f"{(after - before) / count:,.0f}" for before, after in spent)]


def dispatch(balancer: Process, name: str, seconds: int) -> int:
    return load.apply(load.dispatches(balancer, name), seconds, CONNECTIONS).requests


def start_and_end_calls(balancer: Process, seconds: int) -> int:
    until = time.monotonic() + seconds

    async def post(client: aiohttp.ClientSession, path: str, body: dict[str, str], status: int) -> None:
        async with client.post(path, json=body) as answer:
            text = await answer.text()
        require(answer.status == status, f"{path}: {answer.status} {text}")

    async def one_after_another(client: aiohttp.ClientSession) -> int:
        count = 0
        while time.monotonic() < until:
            call_id = uuid.uuid4().hex
            await post(client, "/v1/calls", {"call_id": call_id, "from_number": f"+49301{count:06}"}, 201)
            await post(client, f"/v1/calls/{call_id}/end", {}, 200)
            count += 1
        return count

    async def side_by_side() -> int:
        async with session(balancer) as client:
            return sum(await asyncio.gather(*(one_after_another(client) for _ in range(CONNECTIONS))))

    return uvloop.run(side_by_side())
