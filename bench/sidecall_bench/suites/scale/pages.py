"""Each listing of the API and each page of the console, on the full store."""

import statistics
from collections.abc import Iterator
from urllib.parse import quote

from ...api import KEY, Api
from ...lab import Lab, Process, require
from ...report import Table, duration
from .full import RARE_CALL, RARE_NUMBER, RARE_TOOL, TENANT, FullStore


def timed(lab: Lab, full: FullStore) -> Table:
    table = Table("Reading the full store", ["", "First time", "Median", "Answer, KB"])
    for api, path, holding in pages(full):
        if lab.wants(name := path.replace(full.oldest, "ID")):
            replies = [api.ok("GET", path, holding=holding) for _ in range(lab.rounds)]
            median = statistics.median(reply.seconds for reply in replies)
            table.add(name, duration(replies[0].seconds), duration(median), f"{len(replies[0].text) / 1000:,.0f}")
    return table


def pages(full: FullStore) -> Iterator[tuple[Api, str, str]]:
    """Who asks, for what, and what the answer must hold."""
    number, oldest = quote(RARE_NUMBER), full.oldest
    listings = {
        "/v1/dispatches": "dispatch_id",
        f"/v1/dispatches?name={RARE_TOOL}": oldest,
        "/v1/dispatches?outcome=unknown": oldest,
        f"/v1/dispatches?name={RARE_TOOL}&outcome=ok": '"dispatches":[]',
        f"/v1/dispatches?call_id={RARE_CALL}": oldest,
        "/v1/dispatches?since=2020-01-01T00:00:00Z": "dispatch_id",
        f"/v1/dispatches/{oldest}": "attempt_log",
        "/v1/calls": "call_id",
        f"/v1/calls?number={number}": RARE_CALL,
        f"/v1/calls/{RARE_CALL}": RARE_NUMBER,
        "/v1/tools": "read_0000",
        "/v1/tools/for/openai-chat": "read_0000",
        "/v1/config": "read_0000",
    }
    console = {
        "/": "read",
        "/?period=month": "read",
        "/console/calls": "/console/call?",
        f"/console/calls?q={number}": RARE_CALL,
        f"/console/call?id={RARE_CALL}": oldest,
        "/console/dispatches": "/console/dispatches/",
        f"/console/dispatches?name={RARE_TOOL}": oldest,
        "/console/dispatches?outcome=unknown": oldest,
        f"/console/dispatches?call_id={RARE_CALL}": oldest,
        f"/console/dispatches/{oldest}": RARE_CALL,
        "/console/tools": "read_0000",
        f"/console/tools?q={RARE_TOOL}": f"/console/tools/{RARE_TOOL}",
        f"/console/tools/{RARE_TOOL}": "guests",
        f"/console/tools/{RARE_TOOL}/try": "guests",
        f"/console/tools/{RARE_TOOL}/edit": "guests",
        "/console/new-tool": "<form",
        "/console/tool-file": "read_0000",
        "/console/import": "<form",
        "/console/settings": "<form",
    }
    for api, paths in [
        (Api(full.server, full.key), listings),
        (Api(full.server), {"/v1/tenants": TENANT, "/metrics": "sidecall_dispatches_total"}),
        (signed_in(full.server, full.key), console),
        (signed_in(full.server, KEY), {"/console/tenants": TENANT, f"/console/tenants/{TENANT}": "127.0.0.1"}),
    ]:
        yield from ((api, path, holding) for path, holding in paths.items())


def signed_in(server: Process, key: str) -> Api:
    form = Api(server, headers={"Content-Type": "application/x-www-form-urlencoded"})
    reply = form.send("POST", "/console/sign-in", f"key={quote(key)}".encode())
    require(reply.cookies, f"could not sign in: {reply.status} {reply.text[:400]}")
    return Api(server, headers={"Cookie": reply.cookies})
