"""The time that the gateway adds: alone, at a fixed rate, and beside neighbours that take all they can."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from .. import gateway, load, nginx, paced, unruly
from ..answers import MARK, answer_of
from ..gateway import tool
from ..lab import Lab, Process
from ..load import Load, bare, dispatches
from ..nginx import Endpoint
from ..report import Table

RATE = 1_000
HANGING = 1_000
MEGABYTES = [1, 8]

Disturbance = Callable[[], AbstractContextManager[None]]


def run(lab: Lab) -> Iterator[Table]:
    endpoint = nginx.start_endpoint(lab)
    server = gateway.start(lab, gateway.read_and_write(f"{endpoint.server.url}/small"))
    loads = {
        "direct": bare(endpoint.server, "small"),
        "nginx": bare(nginx.start_proxy(lab, [endpoint.server]), "small"),
        "read": dispatches(server, "read"),
    }
    if lab.wants("one connection"):
        yield at_one_connection(lab, loads)

    loads["write"] = dispatches(server, "write")
    rows: dict[str, tuple[Load, Disturbance]] = {name: (each, nullcontext) for name, each in loads.items()}
    for name, disturbance in neighbours(lab, server, endpoint).items():
        rows |= {f"{effect}, {name}": (loads[effect], disturbance) for effect in ("read", "write")}
    rate = lab.scaled(RATE)
    table = paced.table("Latency", rate)
    for name, (each, disturbance) in rows.items():
        if lab.wants(name):
            with disturbance():
                paced.latencies(each, rate, lambda seconds: seconds > 0.1)
                took = paced.latencies(each, rate, lambda seconds: seconds > lab.short_seconds)
            table.add(name, *paced.percentiles(took))
    yield table


def at_one_connection(lab: Lab, loads: dict[str, Load]) -> Table:
    spells = load.in_turns(loads, 1, lab.rounds, connections=1)
    micros = {name: load.median(each, lambda spell: spell.median_micros) for name, each in spells.items()}
    table = Table("Latency at one connection", ["", "Median, µs", "Added, µs", "÷ what nginx adds"])
    for name, each in micros.items():
        added = each - micros["direct"]
        table.add(name, f"{each:.0f}", f"{added:.0f}", f"{added / (micros['nginx'] - micros['direct']):.2f}")
    return table


def neighbours(lab: Lab, server: Process, endpoint: Endpoint) -> dict[str, Disturbance]:
    """What another tenant, with the limits that it starts with, does to the same node."""
    hanging = unruly.start(lab)
    tools = [
        tool("flood", f"{endpoint.server.url}/small", "write"),
        tool("hang", f"{hanging.server.url}/read/hang", "read", timeout=120),
        *(endpoint.tool(f"cut_{size}", answer_of(size * 1_000_000)) for size in MEGABYTES),
    ]
    key = gateway.add_tenant(server, "neighbour", tools)

    @contextmanager
    def applying(name: str, wanted: list[str], connections: int) -> Iterator[None]:
        with ThreadPoolExecutor(1) as pool:
            each = replace(dispatches(server, name, key), wanted=wanted)
            spell = pool.submit(load.apply, each, lab.short_seconds + 1, connections)
            yield
            spell.result()

    cut, count = [MARK, '"truncated":true'], lab.scaled(HANGING)
    return {
        **{f"while {size} MB answers are cut": partial(applying, f"cut_{size}", cut, 1) for size in MEGABYTES},
        "while another tenant floods": partial(applying, "flood", [f'{MARK}|"code":"rate_limited"'], 64),
        f"while another has {count:,} hanging": partial(hanging.holding, server, "hang", count, key),
    }
