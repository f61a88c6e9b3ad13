"""A store with many tenants, one of which has many tools and nearly all the records."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import cycle
from typing import Any

from ... import gateway, load
from ...answers import MARK
from ...api import Api, Json
from ...lab import Lab, require
from ...load import Load

TOOLS, TENANTS, RECORDS = 5_000, 1_000, 1_000_000
TENANT, DATA_DIR = "large", "full"
# These, and the outcome `unknown`, occur only in the oldest record, which a search from the newest finds last.
RARE_TOOL, RARE_CALL, RARE_NUMBER = "rare", "the-oldest-call", "+4930555000"


class FullStore:
    def __init__(self, lab: Lab, url: str) -> None:
        self._lab, self._url = lab, url
        self.tool_count, self.tenant_count = max(5, lab.scaled(TOOLS)), lab.scaled(TENANTS)
        self.server = gateway.start(lab, None, data_dir=DATA_DIR)
        self.key = gateway.add_tenant(self.server, TENANT, self.tools(0), gateway.NO_LIMITS)
        self._row = self._ask("SELECT tenant FROM tenants WHERE id = ?", TENANT)
        self.other_key = gateway.add_tenant(self.server, "other", gateway.read_and_write(url))
        for n in range(2, self.tenant_count):
            key = gateway.add_tenant(self.server, f"tenant-{n}", gateway.read_and_write(url))
            Api(self.server, key).dispatch("read", gateway.arguments(), MARK)

        api = Api(self.server, self.key)
        api.ok("POST", "/v1/calls", {"call_id": RARE_CALL, "from_number": RARE_NUMBER})
        rare = {"name": RARE_TOOL, "call_id": RARE_CALL, "arguments": gateway.arguments()}
        self.oldest: str = api.ok("POST", "/v1/dispatch", rare, '"outcome":"unknown"').json()["dispatch_id"]
        api.ok("POST", f"/v1/calls/{RARE_CALL}/end")
        answered, loads = 0, cycle([self.spread(), self.spread(), load.dispatches(self.server, "write", self.key)])
        while answered < lab.scaled(RECORDS):
            answered += load.apply(next(loads), lab.short_seconds).requests
        require(self.records() >= answered, "some dispatches left no record")

    def tools(self, edition: int) -> list[Json]:
        rare = gateway.tool(RARE_TOOL, self._url, "write", response={"require": ["absent"]})
        named = [*gateway.read_and_write(self._url), rare]
        return named + gateway.many_tools(self.tool_count - len(named), self._url, edition)

    def spread(self) -> Load:
        """Reads, each of any of the numbered tools."""
        return replace(load.dispatches(self.server, "read_<any>", self.key), choices=self.tool_count - 3)

    def records(self) -> int:
        return int(self._ask("SELECT count(*) FROM dispatches WHERE tenant = ?", self._row))

    def is_purged(self) -> bool:
        return not self._ask("SELECT EXISTS (SELECT 1 FROM calls WHERE tenant = ?)", self._row)

    def stored_bytes(self) -> int:
        return sum(file.stat().st_size for file in (self._lab.folder / DATA_DIR).iterdir())

    def _ask(self, query: str, value: object) -> Any:
        """The API does not count records, and shows nothing of a deleted tenant."""
        with closing(sqlite3.connect(f"file:{self._lab.folder / DATA_DIR}/sidecall.db?mode=ro", uri=True)) as store:
            return store.execute(query, [value]).fetchone()[0]
