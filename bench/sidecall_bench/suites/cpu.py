"""CPU time for each dispatch, as a ratio to nginx as a bare proxy of the same answer."""

from collections.abc import Callable, Iterator
from functools import cache

from .. import gateway, load, nginx
from ..answers import ANSWERS
from ..gateway import tool
from ..lab import GATEWAY_CORE, Lab, Process
from ..load import Load, bare, dispatch_body, dispatches, mcp_calls, with_rising_call_ids
from ..report import Table

DIALECTS = ["audact", "retell", "vapi", "standard-webhooks", "unsigned"]
# The other rows are measured in one round only.
MAIN = {"sidecall read", "sidecall write", "sidecall read, MCP", "sidecall read, 14 KB"}
MAIN |= {"sidecall read, rising call ids", "sidecall write, rising call ids"}
CHARTED = {"nginx", "sidecall read", "sidecall write", "sidecall read, MCP", "FastAPI", "FastMCP"}


def run(lab: Lab) -> Iterator[Table]:
    endpoint = nginx.start_endpoint(lab)
    proxy, small = nginx.start_proxy(lab, [endpoint.server]), f"{endpoint.server.url}/small"
    tools = [
        *gateway.read_and_write(small),
        tool("large", f"{endpoint.server.url}/large", "read"),
        tool("secure", f"https://localhost:{endpoint.secure_port}/small", "read"),
        tool("variable", small, "read", response={"vars": {"table": "table"}}),
        *(tool(name, small, "read", dialect=name, signing_secret=gateway.SECRET) for name in DIALECTS),
    ]

    def sidecall() -> Process:
        """Each row has a store of its own, so that none pays for another's records."""
        return gateway.start(lab, tools, "--ca-file", endpoint.ca_file)

    @cache
    def peer(module: str) -> Process:
        return lab.start_module(f"peers.{module}", GATEWAY_CORE, endpoint.server.url)

    def through_dialect(name: str) -> Callable[[], Load]:
        return lambda: dispatches(sidecall(), name)

    small_rows: dict[str, Callable[[], Load]] = {
        "sidecall read": lambda: dispatches(sidecall(), "read"),
        "sidecall write": lambda: dispatches(sidecall(), "write"),
        "sidecall read, rising call ids": lambda: with_rising_call_ids(dispatches(sidecall(), "read")),
        "sidecall write, rising call ids": lambda: with_rising_call_ids(dispatches(sidecall(), "write")),
        "sidecall read, MCP": lambda: mcp_calls(sidecall(), "read"),
        "sidecall read, HTTPS": lambda: dispatches(sidecall(), "secure"),
        "sidecall read that sets a variable": lambda: dispatches(sidecall(), "variable"),
        **{f"sidecall read, {name}": through_dialect(name) for name in DIALECTS},
        "FastAPI": lambda: Load(peer("fastapi_dispatcher"), "/v1/dispatch", dispatch_body("small")),
        "FastMCP": lambda: mcp_calls(peer("fastmcp_server"), "small"),
    }
    large_rows: dict[str, Callable[[], Load]] = {
        "sidecall read, 14 KB": lambda: dispatches(sidecall(), "large"),
        "FastAPI, 14 KB": lambda: Load(peer("fastapi_dispatcher"), "/v1/dispatch", dispatch_body("large")),
        "FastMCP, 14 KB": lambda: mcp_calls(peer("fastmcp_server"), "large"),
    }
    for size, rows in [("small", small_rows), ("large", large_rows)]:
        if loads := {name: make() for name, make in rows.items() if lab.wants(name)}:
            title = f"CPU for each dispatch, {len(ANSWERS[size]):,}-byte answer"
            table = compare(lab, title, bare(proxy, size), loads)
            table.bars = {name: ratio for name, ratio in table.bars.items() if name in CHARTED and size == "small"}
            yield table


def compare(lab: Lab, title: str, floor: Load, loads: dict[str, Load]) -> Table:
    spells = load.in_turns({"nginx": floor, **loads}, lab.seconds, lab.rounds, minor=loads.keys() - MAIN)
    micros = {name: load.median(each, lambda spell: spell.cpu_micros) for name, each in spells.items()}
    table = Table(title, ["", "CPU, µs", "÷ nginx", "Dispatches a second"])
    for name, each in spells.items():
        table.bars[name] = ratio = micros[name] / micros["nginx"]
        table.add(
            name, f"{micros[name]:.1f}", f"{ratio:.2f}", f"{load.median(each, lambda spell: spell.per_second):,.0f}"
        )
    return table
