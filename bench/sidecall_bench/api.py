"""Requests to a server on loopback, one at a time or many at once."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any

import aiohttp

from .lab import PATIENCE_SECONDS, Process, require

KEY = "the-operator-key-of-the-benchmarks"

Json = dict[str, Any]


@dataclass
class Reply:
    status: int
    text: str
    seconds: float
    cookies: str = ""

    def json(self) -> Any:
        return json.loads(self.text)


class Api:
    """One kept-alive connection."""

    def __init__(self, server: Process, key: str = KEY, headers: Mapping[str, str] | None = None) -> None:
        self._connection = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_SECONDS)
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json", **(headers or {})}

    def send(self, method: str, path: str, body: Json | bytes | None = None) -> Reply:
        data = json.dumps(body, separators=(",", ":")).encode() if isinstance(body, dict) else body
        start = time.perf_counter()
        # A refusal may come before the body has all been sent.
        with suppress(BrokenPipeError, ConnectionResetError):
            self._connection.request(method, path, data, self._headers)
        answer = self._connection.getresponse()
        content = answer.read()
        seconds = time.perf_counter() - start
        cookies = "; ".join(cookie.split(";")[0] for cookie in answer.headers.get_all("Set-Cookie", []))
        return Reply(answer.status, content.decode(), seconds, cookies)

    def ok(self, method: str, path: str, body: Json | bytes | None = None, holding: str = "") -> Reply:
        reply = self.send(method, path, body)
        require(reply.status < 300 and holding in reply.text, f"{method} {path}: {reply.status} {reply.text[:400]}")
        return reply

    def dispatch(self, name: str, arguments: Json, holding: str = "", **details: str) -> Reply:
        """A dispatch that must really run, and succeed."""
        reply = self.ok("POST", "/v1/dispatch", {"name": name, "arguments": arguments, **details}, holding)
        result = reply.json()
        require(result["outcome"] == "ok" and not result["replayed"], f"{name}: {reply.text[:400]}")
        return reply


def session(server: Process, key: str = KEY) -> aiohttp.ClientSession:
    """As many connections as there are requests."""
    return aiohttp.ClientSession(
        server.url,
        connector=aiohttp.TCPConnector(limit=0),
        headers={"Authorization": f"Bearer {key}"},
        timeout=aiohttp.ClientTimeout(total=PATIENCE_SECONDS),
    )
