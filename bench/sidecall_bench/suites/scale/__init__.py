"""The gateway with 5,000 tools, 1,000 tenants and a million records."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from ... import gateway, load, nginx, paced
from ...answers import MARK
from ...api import Api, Json
from ...lab import Lab, wait_until
from ...load import Load, dispatches
from ...report import Table, duration, mebibytes
from . import pages
from .full import DATA_DIR, TENANT, FullStore

RATE_WHILE_PURGING = 500


def run(lab: Lab) -> Iterator[Table]:
    url = f"{nginx.start_endpoint(lab).server.url}/small"
    full = FullStore(lab, url)
    yield cpu(lab, full, url)
    table = Table("The full store", ["Tools", "Tenants", "Records", "On disk", "Resident memory"])
    counts = (f"{count:,}" for count in (full.tool_count, full.tenant_count, full.records()))
    table.add(*counts, mebibytes(full.stored_bytes()), mebibytes(full.server.resident_bytes()))
    yield table
    yield pages.timed(lab, full)
    table = Table("Changing and starting on the full store", ["", "Time"])
    for name, seconds in [*changes(lab, full, url), *starts(lab, full)]:
        table.add(name, duration(seconds))
    yield table
    if lab.wants("purging"):
        yield purge(lab, full)


def cpu(lab: Lab, full: FullStore, url: str) -> Table:
    def empty(effect: str) -> Load:
        server = gateway.start(lab, None)
        key = gateway.add_tenant(server, TENANT, gateway.read_and_write(url), gateway.NO_LIMITS)
        return dispatches(server, effect, key)

    rows = {effect: (effect, dispatches(full.server, effect, full.key)) for effect in ("read", "write")}
    rows["read, spread over all the tools"] = ("read", full.spread())
    rows = {name: row for name, row in rows.items() if lab.wants(name)}
    loads = {f"empty {effect}": empty(effect) for effect in dict(rows.values())}
    spells = load.in_turns(loads | {name: each for name, (_, each) in rows.items()}, lab.short_seconds, lab.rounds)
    micros = {name: load.median(each, lambda spell: spell.cpu_micros) for name, each in spells.items()}
    table = Table("CPU for each dispatch, by the store's size", ["", "Empty, µs", "Full, µs", "Full ÷ empty"])
    for name, (effect, _) in rows.items():
        base = micros[f"empty {effect}"]
        table.add(name, f"{base:.1f}", f"{micros[name]:.1f}", f"{micros[name] / base:.2f}")
    return table


def changes(lab: Lab, full: FullStore, url: str) -> Iterator[tuple[str, float]]:
    api, file = Api(full.server, full.key), {"tools": full.tools(1)}
    if lab.wants(name := "PUT /v1/config, with all the tools changed"):
        yield name, api.ok("PUT", "/v1/config", file, '"read_0000"').seconds
        yield "PUT /v1/config, the same again", api.ok("PUT", "/v1/config", file, '"changed":[]').seconds
    if lab.wants(name := "PUT /v1/tools/{name}, one among them"):
        yield name, api.ok("PUT", "/v1/tools/read_0000", gateway.many_tools(1, url, edition=2)[0]).seconds
        api.ok("GET", "/v1/tools/read_0000", holding="edition 2.")


def starts(lab: Lab, full: FullStore) -> Iterator[tuple[str, float]]:
    def restart(tools: list[Json] | None) -> float:
        full.server.stop()
        start = time.perf_counter()
        full.server = gateway.start(lab, tools, data_dir=DATA_DIR)
        Api(full.server, full.key).dispatch("write", gateway.arguments(), MARK)
        return time.perf_counter() - start

    if lab.wants(name := "start-up, until a write is answered"):
        yield name, restart(None)
    if lab.wants(name := "start-up that also loads as many tools from a file"):
        yield name, restart(full.tools(0))
        gateway.write_config(lab, full.server.port, json.dumps(gateway.tool_file(full.tools(1))))
        api = Api(full.server)
        seconds = wait_until("a reload", lambda: "edition 1." in api.ok("GET", "/v1/tools/read_0000").text)
        yield "reloading that file, from the edit until it is served", seconds


def purge(lab: Lab, full: FullStore) -> Table:
    def delete() -> float:
        answered = Api(full.server).ok("DELETE", f"/v1/tenants/{TENANT}").seconds
        return answered + wait_until("the purge", full.is_purged, every=0.2, patience=900)

    writes, rate, records = (
        dispatches(full.server, "write", full.other_key),
        lab.scaled(RATE_WHILE_PURGING),
        full.records(),
    )
    table = paced.table("Another tenant's writes while the large one is deleted", rate)
    table.add("before", *paced.percentiles(paced.latencies(writes, rate, lambda seconds: seconds > 1)))
    with ThreadPoolExecutor(1) as pool:
        deleting = pool.submit(delete)
        took = paced.latencies(writes, rate, lambda _: deleting.done())
    table.add(f"while purging {records:,} records, for {duration(deleting.result())}", *paced.percentiles(took))
    return table
