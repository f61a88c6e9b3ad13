"""The connection to a gateway, shared by any number of calls."""

import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self, Unpack

from sidecall._call import REQUEST_SECONDS, Call
from sidecall._transport import Transport, parsing
from sidecall._types import CallDetails

_DEFAULT_URL = "http://127.0.0.1:8640"


class Client:
    """`url` and `api_key` default to `SIDECALL_URL` and `SIDECALL_API_KEY`. `tenant` is for the operator's key.

    A request that meets a connection error, 502, 503 or 504 is tried again for `retry_for` seconds.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, tenant: str | None = None, retry_for: float = 2.0
    ) -> None:
        api_key = (api_key or os.environ.get("SIDECALL_API_KEY", "")).strip()
        if not api_key:
            raise ValueError("there is no API key: pass api_key, or set SIDECALL_API_KEY")
        self._transport = Transport(url or os.environ.get("SIDECALL_URL") or _DEFAULT_URL, api_key, tenant, retry_for)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.close()

    @asynccontextmanager
    async def call(self, **details: Unpack[CallDetails]) -> AsyncIterator[Call]:
        """Starts a call, and ends it on the way out. Raises `SidecallError` if it cannot be started."""
        call = await self._transport.request(
            "POST",
            "/v1/calls",
            details,
            parsing(lambda started: Call(self._transport, details.get("agent"), started)),
            seconds=REQUEST_SECONDS,
            # The gateway makes the call's id from this, so a retry finds the call that the first try started.
            headers={"Idempotency-Key": secrets.token_hex(16)},
        )
        try:
            yield call
        finally:
            await call.end()
