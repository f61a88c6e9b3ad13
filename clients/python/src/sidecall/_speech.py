"""The event stream of a dispatch that has things to say."""

import json
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import aiohttp

from sidecall._transport import Reader
from sidecall._types import Result, SidecallError

OnSpeech = Callable[[str], Awaitable[object]]

_log = logging.getLogger("sidecall")


class Voice:
    """Says each line of one wait once, though a retry sends it again and parallel tools may share it."""

    def __init__(self) -> None:
        self._said: Counter[str] = Counter()
        self._waiting = 0

    @contextmanager
    def listening(self, on_speech: OnSpeech) -> Iterator[Reader[Result]]:
        """Gives the reader for all tries of one dispatch."""
        self._waiting += 1
        try:
            yield lambda response: self._read(response, on_speech)
        finally:
            self._waiting -= 1
            if not self._waiting:
                self._said.clear()

    async def _read(self, response: aiohttp.ClientResponse, on_speech: OnSpeech) -> Result:
        lines: Counter[str] = Counter()
        result = None
        # The stream is read to its end, so that the connection can be used again.
        async for name, data in _events(response):
            if name == b"result":
                result = Result.from_json(data)
            elif name == b"error":
                code, message = data["error"]["code"], data["error"]["message"]
                raise SidecallError(code, message, 503 if code == "unavailable" else None)
            elif name == b"speech":
                text = data["text"]
                lines[text] += 1
                if lines[text] > self._said[text]:
                    self._said[text] += 1
                    await _say(on_speech, text)
        if result is None:
            raise aiohttp.ClientPayloadError("the event stream ended before its result")
        return result


async def _say(on_speech: OnSpeech, text: str) -> None:
    try:
        await on_speech(text)
    except Exception:
        _log.exception("a speech line could not be spoken; the dispatch goes on")


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[tuple[bytes, Any]]:
    """The gateway writes each event's JSON on one line, which can be longer than aiohttp's `readline` allows."""
    name = b""
    unfinished = bytearray()
    async for chunk in response.content.iter_any():
        unfinished += chunk
        if b"\n" not in chunk:
            continue
        *lines, unfinished = unfinished.split(b"\n")
        for line in lines:
            field, _, value = line.partition(b":")
            if field == b"event":
                name = bytes(value.strip())
            elif field == b"data":
                yield name, json.loads(value)
