"""Inputs that the gateway was not tuned to, at a usual size and at ten times that. Time should grow tenfold at most."""

from collections.abc import Iterator

from ... import gateway, nginx
from ...lab import Lab, free_port
from ...report import Table, duration
from .commands import Commands, succeed
from .requests import Requests


def run(lab: Lab) -> Iterator[Table]:
    endpoint = nginx.start_endpoint(lab)
    requests, commands = Requests(lab, endpoint), Commands(lab, f"{endpoint.server.url}/small")
    # Each row's name, its usual size, and what gives the seconds for a size.
    rows = [
        ("a dispatch, by the fields of its schema", 20, requests.with_fields),
        ("a dispatch, by the fields of a large schema", 200, requests.with_fields),
        ("an answer cut to size, by its KB", 100, requests.cut),
        ("select and variables on an answer, by its KB", 100, requests.selected),
        ("each of a call's first hundred writes, by its length", 1_000, requests.first_writes),
        ("each of a call's last hundred writes, by its length", 1_000, requests.last_writes),
        ("starting a call, by its tools", 20, requests.start_call),
        ("ending a call, by its writes", 10, requests.end_call),
        ("sidecall check, by tools", 500, commands.check),
        ("sidecall dispatch, by tools", 500, commands.dispatch),
        ("sidecall apply, by tools", 500, commands.apply),
        ("sidecall import, by OpenAPI operations of 10 KB", 30, commands.import_openapi),
        ("sidecall logs, by records", 500, commands.logs),
    ]
    table = Table("Time by size", ["", "Sizes", "Usual", "Ten times that", "Growth"])
    for name, full_size, seconds_for in rows:
        if lab.wants(name):
            size = lab.scaled(full_size)
            usual, large = seconds_for(size), seconds_for(10 * size)
            table.add(name, f"{size:,} and {10 * size:,}", duration(usual), duration(large), f"{large / usual:.1f}×")
    if lab.wants(name := "sidecall demo --once, with its scripted waits"):
        reply = gateway.command(lab, "demo", "--once", "--listen", f"127.0.0.1:{free_port()}")
        table.add(name, "", duration(succeed(reply, "book")), "", "")
    yield table
