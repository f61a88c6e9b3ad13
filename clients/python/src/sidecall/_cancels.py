"""A call's cancels. The gateway can stop a double booking only if it learns of a lost result before the repeat."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from sidecall._types import SidecallError

_log = logging.getLogger("sidecall")


class Cancels:
    """Each cancel runs in a task of its own, which outlives whoever asked for it. One that fails stays owed."""

    def __init__(self, post: Callable[[str], Awaitable[object]]) -> None:
        self._post = post
        self._sending: set[asyncio.Task[None]] = set()
        self._owed: set[str] = set()
        self._closed = False

    def send(self, tool_call_id: str) -> None:
        if not self._closed:
            task = asyncio.create_task(self._deliver(tool_call_id), name="sidecall-cancel")
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    async def settle(self) -> bool:
        """Tries those that are owed again, and waits for all. Gives whether the gateway now knows of each."""
        while self._owed:
            self.send(self._owed.pop())
        while self._sending:
            await asyncio.wait(self._sending)
        return not self._owed

    def close(self) -> None:
        """For the end of the call, which cancels everything."""
        self._closed = True
        self._owed.clear()
        for task in self._sending:
            task.cancel()

    async def _deliver(self, tool_call_id: str) -> None:
        try:
            await self._post(tool_call_id)
        except SidecallError as error:
            _log.warning("the cancel of %r did not get through: %r", tool_call_id, error)
            # Only a call that is gone can have no use for it.
            if error.code not in ("not_found", "call_ended"):
                self._owed.add(tool_call_id)
