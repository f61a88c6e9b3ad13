"""Requests to the gateway. Every one that the client makes is safe to repeat, so all share one retry loop."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp
from yarl import URL

from sidecall._types import SidecallError

T = TypeVar("T")
Reader = Callable[[aiohttp.ClientResponse], Awaitable[T]]

_RETRIED_STATUSES = frozenset({502, 503, 504})
_CONNECT_SECONDS = 2.0
_FIRST_WAIT_SECONDS = 0.02
_LONGEST_WAIT_SECONDS = 0.5


@dataclass(slots=True)
class Trace:
    """How many tries of one request the gateway may have acted on. It stays right if the request is cancelled."""

    arrivals: int = 0


def parsing(parse: Callable[[Any], T]) -> Reader[T]:
    """Reads a JSON answer."""

    async def read(response: aiohttp.ClientResponse) -> T:
        return parse(json.loads(await response.read()))

    return read


class Transport:
    def __init__(self, url: str, api_key: str, tenant: str | None, retry_for: float) -> None:
        base = URL(url)
        if base.scheme not in ("http", "https") or not base.host:
            raise ValueError(f"the gateway's URL must start with http:// or https://, not {url!r}")
        self.retry_for = retry_for
        self._base = str(base).rstrip("/")
        self._headers = {"Authorization": f"Bearer {api_key}", "Content-Type": "application/json"}
        if tenant is not None:
            self._headers["Sidecall-Tenant"] = tenant
        self._session: aiohttp.ClientSession | None = None
        self._closed = False

    async def close(self) -> None:
        self._closed = True
        if self._session is not None:
            await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None,
        read: Reader[T],
        *,
        seconds: float,
        headers: Mapping[str, str] | None = None,
        trace: Trace | None = None,
    ) -> T:
        """Answers within `seconds`. It starts no new try later than `retry_for` after the first one failed."""
        url = URL(self._base + path, encoded=True)
        data = None if body is None else json.dumps(body, allow_nan=False, default=dict).encode()
        trace = trace or Trace()
        deadline = last_try = time.monotonic() + seconds
        wait = _FIRST_WAIT_SECONDS
        while True:
            try:
                return await self._try(method, url, data, headers, read, deadline, trace)
            except SidecallError as error:
                now = time.monotonic()
                last_try = min(last_try, now + self.retry_for)
                may_pass = error.code == "gateway_unreachable" or error.status in _RETRIED_STATUSES
                if not may_pass or now + wait >= last_try:
                    raise
            await asyncio.sleep(wait)
            wait = min(wait * 2, _LONGEST_WAIT_SECONDS)

    async def _try(
        self,
        method: str,
        url: URL,
        data: bytes | None,
        headers: Mapping[str, str] | None,
        read: Reader[T],
        deadline: float,
        trace: Trace,
    ) -> T:
        session = self._open()
        trace.arrivals += 1
        try:
            async with (
                asyncio.timeout(deadline - time.monotonic()),
                session.request(method, url, data=data, headers=headers, allow_redirects=False) as response,
            ):
                if response.status < 300:
                    return await read(response)
                error = _error_in(await response.read(), response.status)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as cause:
            trace.arrivals -= 1
            raise SidecallError("gateway_unreachable", f"no connection to the gateway: {cause}") from cause
        except TimeoutError as cause:
            raise SidecallError("gateway_timeout", "the gateway did not answer in time") from cause
        except (aiohttp.ClientError, OSError) as cause:
            # The `repr` of aiohttp's errors can hold the request's headers, and so the key.
            message = f"the connection to the gateway was lost: {type(cause).__name__}: {cause}"
            raise SidecallError("gateway_unreachable", message) from cause
        except (ValueError, LookupError, TypeError, RecursionError) as cause:
            raise SidecallError("gateway_error", f"the answer is not sidecall's; check the URL: {cause}") from cause
        if error.is_refusal:
            trace.arrivals -= 1
        raise error

    def _open(self) -> aiohttp.ClientSession:
        """The session needs a running loop, so the first request makes it."""
        if self._closed:
            raise SidecallError("client_closed", "the client has been closed")
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # With a limit, a cancel could queue behind the dispatches that it is meant to stop.
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            )
        return self._session


def _error_in(body: bytes, status: int) -> SidecallError:
    try:
        error = json.loads(body)["error"]
        return SidecallError(error["code"], error["message"], status)
    except (ValueError, LookupError, TypeError, RecursionError):
        return SidecallError("gateway_error", f"the gateway, or a proxy before it, answered {status}", status)
