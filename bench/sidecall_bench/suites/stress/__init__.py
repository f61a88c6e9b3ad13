"""A long run of mixed load against an endpoint that hangs, drips, resets and sends junk, with reloads meanwhile.

It fails unless every dispatch is answered truly and in time, no write is repeated, and resources level off.
"""

import asyncio
import itertools
import json
import statistics
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import uvloop

from ... import gateway, unruly
from ...api import Api, session
from ...lab import Lab, Process, require, wait_until
from ...report import Table, duration, mebibytes
from ...unruly import Unruly
from .calls import MARGIN_SECONDS, TIMEOUT_SECONDS, Callers, tools

CALLS_A_SECOND = 30
RELOAD_SECONDS = 5
# The gateway's cache of calls fills for this long, by about this much for each call.
FILLING_MINUTES, CALL_BYTES = 10, 4096
SLACK_BYTES = 8 << 20


class Sample(NamedTuple):
    resident: float
    files: float
    running: float


def run(lab: Lab) -> Iterator[Table]:
    if not lab.wants("stress"):
        return
    endpoint = unruly.start(lab)
    server = gateway.start(lab, tools(endpoint, 0), "--ca-file", endpoint.ca_file)
    rate, until = lab.scaled(CALLS_A_SECOND), time.monotonic() + lab.minutes * 60
    with ThreadPoolExecutor() as pool:
        sampling = pool.submit(sample_until, server, until)
        reloading = pool.submit(reload_until, lab, server, endpoint, until)
        callers, own_delay = uvloop.run(call_until(server, rate, until))
    wait_until("the last dispatches to finish", lambda: sample(server).running == 0, every=1)
    done = endpoint.actions()
    callers.judge_writes(done)

    table = Table(f"Stress: {lab.minutes:g} minutes, {rate} new calls a second", ["", "Count"])
    table.add("Calls", f"{callers.calls:,}")
    table.add("Reloads of the tool file, each after a broken edit", f"{reloading.result():,}")
    table.add("Answers", f"{callers.answers.total():,}")
    for answer, count in sorted(callers.answers.items()):
        table.add(f"- {answer}", f"{count:,}")
    table.add("Writes that reached the endpoint", f"{len(done):,}")
    table.add("Writes that reached it more than once", f"{sum(times > 1 for times in done.values()):,}")
    table.add(f"Slowest answer (timeout {TIMEOUT_SECONDS} s, margin {MARGIN_SECONDS} s)", duration(callers.slowest))
    table.add("Longest stall of the load generator itself", duration(own_delay))
    yield table

    start, middle, end = (typical(sampling.result(), around) for around in (0.1, 0.5, 0.95))
    table = Table("Stress: the gateway's resources", ["", "Resident memory", "Open files", "Running dispatches"])
    for name, each in {"Start": start, "Middle": middle, "End": end, "At rest afterwards": sample(server)}.items():
        table.add(name, mebibytes(each.resident), f"{each.files:,.0f}", f"{each.running:,.0f}")
    yield table

    cached = max(0, min(lab.minutes, FILLING_MINUTES) - lab.minutes / 2) * 60 * rate * CALL_BYTES
    most = Sample(middle.resident + cached + SLACK_BYTES, middle.files * 1.25 + 30, middle.running * 1.25 + 30)
    growing = [name for name, now, bound in zip(Sample._fields, end, most, strict=True) if now > bound]
    faults = [f"{name} did not level off" for name in growing]
    for kind, examples in callers.faults.items():
        faults += [f"{kind}: {len(examples):,}, such as", *(f"  {example}" for example in examples[:5])]
    require(not faults, "\n".join(faults))


async def call_until(server: Process, rate: int, until: float) -> tuple[Callers, float]:
    """Also gives the longest that a call started late."""
    async with session(server) as client, asyncio.TaskGroup() as group:
        callers, due, delay = Callers(client), time.monotonic(), 0.0
        while (due := due + 1 / rate) < until:
            await asyncio.sleep(due - time.monotonic())
            delay = max(delay, time.monotonic() - due)
            group.create_task(callers.play_call())
    return callers, delay


def reload_until(lab: Lab, server: Process, endpoint: Unruly, until: float) -> int:
    def is_served(edition: int) -> bool:
        return f"edition {edition}." in Api(server).ok("GET", "/v1/tools/write").text

    def reload(edition: int) -> None:
        gateway.write_config(lab, server.port, '{"tools": [{"broken')
        time.sleep(RELOAD_SECONDS / 2)
        require(is_served(edition - 1), "a broken edit displaced the last good tool file")
        gateway.write_config(lab, server.port, json.dumps(gateway.tool_file(tools(endpoint, edition))))
        wait_until("a reload", lambda: is_served(edition), every=RELOAD_SECONDS / 2)

    editions = itertools.count(1)
    while time.monotonic() < until:
        reload(next(editions))
    return next(editions) - 1


def sample(server: Process) -> Sample:
    running = gateway.gauge(server, "sidecall_node_dispatches_running")
    return Sample(server.resident_bytes(), server.open_files(), running)


def sample_until(server: Process, until: float) -> list[Sample]:
    samples = []
    while time.monotonic() < until:
        samples.append(sample(server))
        time.sleep(1)
    return samples


def typical(samples: Sequence[Sample], around: float) -> Sample:
    """The medians over a tenth of the run."""
    window = samples[int(len(samples) * (around - 0.05)) : int(len(samples) * (around + 0.05)) + 1]
    return Sample(*map(statistics.median, zip(*window, strict=True)))
