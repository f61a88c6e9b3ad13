"""Resident memory for each dispatch that waits for its endpoint, with its two connections and a call of its own."""

from collections.abc import Iterator
from itertools import product

from .. import gateway, unruly
from ..gateway import tool
from ..lab import Lab
from ..report import Table, mebibytes

WAITING = 5_000
WARM_UP = 10


def run(lab: Lab) -> Iterator[Table]:
    endpoint, count = unruly.start(lab), lab.scaled(WAITING)
    origins = {"HTTP": endpoint.server.url, "HTTPS": endpoint.secure_url}
    table = Table(f"Memory with {count:,} waiting dispatches", ["", "Before", "While they wait", "For each, KB"])
    for scheme, effect in product(origins, ["read", "write"]):
        if not lab.wants(name := f"{effect}, {scheme}"):
            continue
        tools = [tool("hang", f"{origins[scheme]}/{effect}/hang", effect, timeout=120)]
        server = gateway.start(lab, tools, "--ca-file", endpoint.ca_file)
        with endpoint.holding(server, "hang", WARM_UP):
            before = server.resident_bytes()
        with endpoint.holding(server, "hang", WARM_UP + count):
            during = server.resident_bytes()
        server.stop()
        table.add(name, mebibytes(before), mebibytes(during), f"{(during - before) / count / 1000:.1f}")
    yield table
