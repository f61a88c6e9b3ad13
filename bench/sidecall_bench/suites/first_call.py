"""The round trips that a call's first tool call takes, to an HTTPS endpoint far away."""

import statistics
import time
from collections.abc import Iterator

from .. import gateway, nginx
from ..answers import MARK
from ..api import Api
from ..gateway import tool
from ..lab import LOAD_CORE, Lab
from ..report import Table

ROUND_TRIP_SECONDS = 0.05
# The seconds from the call's start to its first tool call, and those for which the endpoint lets a connection idle.
ROWS = {
    "no POST /v1/calls": (0, 75),
    "1 s after POST /v1/calls": (1, 75),
    "6 s after it, if the endpoint closes idle connections after 2 s": (6, 2),
}


def run(lab: Lab) -> Iterator[Table]:
    title = f"A call's first HTTPS tool call, in round trips of {ROUND_TRIP_SECONDS * 1000:.0f} ms"
    table = Table(title, ["", "Median", "Worst"])
    for name, (pause, idle_seconds) in ROWS.items():
        if lab.wants(name):
            trips = [seconds / ROUND_TRIP_SECONDS for seconds in first_calls(lab, pause, idle_seconds)]
            table.add(name, f"{statistics.median(trips):.2f}", f"{max(trips):.2f}")
    yield table


def first_calls(lab: Lab, pause: int, idle_seconds: int) -> Iterator[float]:
    """Each round has a new gateway, which has never been connected to the endpoint."""
    endpoint = nginx.start_endpoint(lab, idle_seconds)
    relay = lab.start_module("servers.relay", LOAD_CORE, str(endpoint.secure_port), str(ROUND_TRIP_SECONDS))
    tools = [tool("book", f"https://localhost:{relay.port}/small", "write")]
    gateways = [Api(gateway.start(lab, tools, "--ca-file", endpoint.ca_file)) for _ in range(lab.rounds)]
    due = []
    for api in gateways:
        if pause:
            api.ok("POST", "/v1/calls", {"call_id": "first"})
        due.append(time.monotonic() + pause)
        time.sleep(4 * ROUND_TRIP_SECONDS)
    for api, moment in zip(gateways, due, strict=True):
        time.sleep(max(0, moment - time.monotonic()))
        yield api.dispatch("book", gateway.arguments(), MARK, call_id="first").seconds
