"""Requests to the API. Each method gives the median seconds for one, at that size."""

import itertools
import statistics
from collections.abc import Callable
from functools import cache

from ... import gateway
from ...answers import MARK, answer_of
from ...api import Api, Json, Reply
from ...gateway import tool
from ...lab import Lab
from ...nginx import Endpoint

REPEATS = 31
# Each kind of field, with a value that fits it.
FIELDS: list[tuple[Json, object]] = [
    ({"type": "string", "maxLength": 80}, "by the window"),
    ({"type": "integer", "minimum": 1}, 4),
    ({"type": "string", "format": "date"}, "2027-03-04"),
    ({"enum": ["garden", "bar"]}, "bar"),
    ({"type": "array", "items": {"type": "number"}}, [1.5, 2]),
]


def median(request: Callable[[], Reply]) -> float:
    return statistics.median(request().seconds for _ in range(REPEATS))


class Requests:
    def __init__(self, lab: Lab, endpoint: Endpoint) -> None:
        self._endpoint, self._url = endpoint, f"{endpoint.server.url}/small"
        self._server, self._ids = gateway.start(lab, None), itertools.count()
        self._long_call = cache(lambda length: self._write(self._serving(gateway.read_and_write(self._url)), length)[1])

    def with_fields(self, count: int) -> float:
        fields = {f"field_{n}": FIELDS[n % len(FIELDS)] for n in range(count)}
        properties = {name: schema for name, (schema, _) in fields.items()}
        parameters = {"type": "object", "properties": properties, "required": list(fields)}
        api = self._serving([tool("form", self._url, "read", parameters)])
        return median(lambda: api.dispatch("form", {name: value for name, (_, value) in fields.items()}, MARK))

    def cut(self, kilobytes: int) -> float:
        # A trial's small answers must be cut too.
        response = {"max_chars": min(15_000, kilobytes * 500)}
        api = self._serving([self._endpoint.tool("cut", answer_of(kilobytes * 1000), response=response)])
        return median(lambda: api.dispatch("cut", gateway.arguments(), '"truncated":true'))

    def selected(self, kilobytes: int) -> float:
        response = {"select": ["table", "slots.*.start"], "vars": {"first": "slots.0.id", "table": "table"}}
        api = self._serving([self._endpoint.tool("select", answer_of(kilobytes * 1000), response=response)])
        return median(lambda: api.dispatch("select", gateway.arguments(), f'"table":"{MARK}"'))

    def first_writes(self, length: int) -> float:
        return statistics.median(self._long_call(length)[:100])

    def last_writes(self, length: int) -> float:
        return statistics.median(self._long_call(length)[-100:])

    def start_call(self, tools: int) -> float:
        api = self._serving(gateway.many_tools(tools, self._url))
        return median(lambda: api.ok("POST", "/v1/calls", {}, f"read_{tools - 1:04}"))

    def end_call(self, writes: int) -> float:
        api = self._serving(gateway.read_and_write(self._url))
        return median(lambda: api.ok("POST", f"/v1/calls/{self._write(api, writes)[0]}/end"))

    def _serving(self, tools: list[Json]) -> Api:
        return Api(self._server, gateway.add_tenant(self._server, f"t{next(self._ids)}", tools, gateway.NO_LIMITS))

    def _write(self, api: Api, count: int) -> tuple[str, list[float]]:
        """Makes a call of that many writes. Gives its id, and the seconds for each."""
        call_id = f"call-{next(self._ids)}"
        notes = map(str, range(count))
        replies = (api.dispatch("write", gateway.arguments(n), MARK, call_id=call_id, tool_call_id=n) for n in notes)
        return call_id, [reply.seconds for reply in replies]
