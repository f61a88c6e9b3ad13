"""The command line. Each method gives the seconds for one run, at that size."""

import json
from pathlib import Path

from ... import gateway
from ...answers import MARK
from ...api import Api, Json, Reply
from ...lab import Lab, require


def succeed(reply: Reply, holding: str) -> float:
    require(reply.status == 0 and holding in reply.text, f"status {reply.status}: {reply.text[-600:]}")
    return reply.seconds


def openapi(operations: int, url: str) -> Json:
    """Each operation has a schema of its own, of about 10 KB, and all refer to one more."""

    def content(name: str) -> Json:
        return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}

    def schema(n: int) -> Json:
        text = "What the guest asked for, as the staff should see it on the day, in a sentence or two. " * 2
        fields: Json = {f"field_{n}_{k}": {"type": "string", "description": text} for k in range(42)}
        return {"type": "object", "properties": fields | {"address": {"$ref": "#/components/schemas/Address"}}}

    def operation(n: int) -> Json:
        return {
            "operationId": f"operation_{n}",
            "summary": "Books something",
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}],
            "requestBody": content(f"Form{n}"),
            "responses": {"200": {"description": "Booked", **content("Address")}},
        }

    address = {"type": "object", "properties": {"street": {"type": "string"}, "city": {"type": "string"}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Bookings", "version": "1"},
        "servers": [{"url": url}],
        "paths": {f"/things{n}/{{id}}": {"post": operation(n)} for n in range(operations)},
        "components": {"schemas": {"Address": address} | {f"Form{n}": schema(n) for n in range(operations)}},
    }


class Commands:
    def __init__(self, lab: Lab, url: str) -> None:
        self._lab, self._url = lab, url

    def check(self, tools: int) -> float:
        return succeed(gateway.command(self._lab, "check", self._tool_file(tools)), f"read_{tools - 1:04}")

    def dispatch(self, tools: int) -> float:
        words = ["read_0000", gateway.ARGUMENTS, "--allow", "127.0.0.1"]
        return succeed(gateway.command(self._lab, "dispatch", self._tool_file(tools), *words), MARK)

    def apply(self, tools: int) -> float:
        server = gateway.start(self._lab, None)
        return succeed(gateway.command(self._lab, "apply", self._tool_file(tools), server=server), "Applied")

    def import_openapi(self, operations: int) -> float:
        reply = gateway.command(self._lab, "import", self._file(openapi(operations, self._url)))
        return succeed(reply, f"name: operation_{operations - 1}")

    def logs(self, records: int) -> float:
        server = gateway.start(self._lab, gateway.read_and_write(self._url))
        api = Api(server)
        for _ in range(records):
            api.dispatch("read", gateway.arguments(), MARK)
        reply = gateway.command(self._lab, "logs", "--json", "--limit", str(records), server=server)
        require(reply.text.count(MARK) == records, f"not {records} records: {reply.text[-600:]}")
        return succeed(reply, MARK)

    def _tool_file(self, tools: int) -> Path:
        return self._file(gateway.tool_file(gateway.many_tools(tools, self._url)))

    def _file(self, document: Json) -> Path:
        (path := self._lab.folder / "input.json").write_text(json.dumps(document))
        return path
