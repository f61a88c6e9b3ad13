"""One conversation. The repeat rules are the gateway's: this side only makes sure that it knows what the model got."""

import asyncio
import hashlib
import json
import logging
import secrets
from collections.abc import Mapping
from operator import itemgetter
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp

from sidecall import _fallback
from sidecall._cancels import Cancels
from sidecall._speech import OnSpeech, Voice
from sidecall._transport import Trace, Transport, parsing
from sidecall._types import DispatchError, Provider, Result, SidecallError, Tool

# For a request that waits for no tool, or for the tools at call start.
REQUEST_SECONDS = 10.0
# The gateway answers by the tool's deadline; this is for the way there and back.
_GRACE_SECONDS = 2.0
_MAX_ID_CHARS = 128

_EVENT_STREAM = {"Accept": "text/event-stream"}
_read_result = parsing(Result.from_json)
_log = logging.getLogger("sidecall")


class Call:
    """A running call, from `Client.call`. `vars` are its variables at the start; `token` is a key for it alone."""

    def __init__(self, transport: Transport, agent: str | None, started: Mapping[str, Any]) -> None:
        self.id: str = started["call_id"]
        self.token: str = started["token"]
        self.vars: dict[str, Any] = started["vars"]
        self.tools = [Tool.from_json(tool) for tool in started["tools"]]
        self._by_name = {tool.name: tool for tool in self.tools}
        self._transport = transport
        self._agent = agent
        self._path = f"/v1/calls/{quote(self.id, safe='')}"
        self._cancels = Cancels(self._post_cancel)
        self._voice = Voice()
        self._missed_a_result = False

    async def dispatch(
        self,
        name: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        tool_call_id: str | None = None,
        turn: int | None = None,
        on_speech: OnSpeech | None = None,
    ) -> Result:
        """Runs one of the model's tool calls. It gives a true result even if the gateway cannot be reached.

        `on_speech` gets each of the tool's speech lines; it should queue the line and not wait for its playback.
        Cancelling the task cancels the dispatch.
        """
        tool_call_id = _fitting(tool_call_id) if tool_call_id else f"call_{secrets.token_hex(16)}"
        text = _as_text(arguments)
        body = {"call_id": self.id, "tool_call_id": tool_call_id, "name": name, "arguments": text, "turn": turn}
        tool = self._by_name.get(name)
        acts = tool is None or tool.effect != "read"

        trace = Trace()
        if await self._cancels.settle() or not acts:
            try:
                result = await self._send(body, tool, on_speech, trace)
            except asyncio.CancelledError:
                if trace.arrivals:
                    self.cancel(tool_call_id)
                raise
            except SidecallError as cause:
                error = DispatchError(cause.code, cause.message)
            else:
                if not (acts and trace.arrivals > 1 and result.error and _fallback.ignores_earlier_tries(result.error)):
                    return result
                error = result.error
        else:
            error = DispatchError("gateway_unreachable", "not sent, as an earlier cancel has not reached the gateway")

        _log.warning("the dispatch of %r in call %r got no result: %r", name, self.id, error)
        if acts and trace.arrivals:
            # The gateway may have answered, and believe that the model knows.
            self.cancel(tool_call_id)
            return _fallback.unknown(tool_call_id, name, error)
        return _fallback.failed(tool_call_id, name, error, repeats_unknown=acts and self._missed_a_result)

    def cancel(self, tool_call_id: str) -> None:
        """Stops a dispatch, or reports that its result never reached the model.

        It returns at once. The cancel reaches the gateway before this call's next dispatch does.
        """
        self._missed_a_result = True
        self._cancels.send(_fitting(tool_call_id))

    async def update(self, *, vars: Mapping[str, Any] | None = None, turn: int | None = None) -> dict[str, Any]:
        """Merges variables (None unsets one) and sets the turn. Gives all of the call's variables."""
        body = {"vars": vars, "turn": turn}
        read = parsing(itemgetter("vars"))
        return dict(await self._transport.request("PATCH", self._path, body, read, seconds=REQUEST_SECONDS))

    async def tools_for(self, provider: Provider) -> list[dict[str, Any]]:
        """The agent's tools, as that provider's `tools` takes them."""
        query = "" if self._agent is None else f"?{urlencode({'agent': self._agent})}"
        path = f"/v1/tools/for/{quote(provider, safe='')}{query}"
        return await self._transport.request("GET", path, None, parsing(list), seconds=REQUEST_SECONDS)

    async def end(self) -> None:
        """Ends the call. A failure is only logged: the gateway ends an idle call by itself."""
        self._cancels.close()
        try:
            await self._post("end", None)
        except SidecallError as error:
            _log.warning("call %r could not be ended: %r", self.id, error)

    async def _send(self, body: dict[str, Any], tool: Tool | None, on_speech: OnSpeech | None, trace: Trace) -> Result:
        request = self._transport.request
        seconds = REQUEST_SECONDS if tool is None else tool.longest + _GRACE_SECONDS
        if on_speech is None or tool is None or not tool.has_speech:
            return await request("POST", "/v1/dispatch", body, _read_result, seconds=seconds, trace=trace)
        with self._voice.listening(on_speech) as read:
            return await request(
                "POST", "/v1/dispatch", body, read, seconds=seconds, headers=_EVENT_STREAM, trace=trace
            )

    async def _post_cancel(self, tool_call_id: str) -> None:
        await self._post("cancel", {"tool_call_id": tool_call_id})

    async def _post(self, route: str, body: Mapping[str, Any] | None) -> None:
        seconds = self._transport.retry_for + _GRACE_SECONDS
        await self._transport.request(
            "POST", f"{self._path}/{route}", body, aiohttp.ClientResponse.read, seconds=seconds
        )


def _fitting(tool_call_id: str) -> str:
    """An id that the gateway would refuse goes as its hash."""
    if len(tool_call_id) <= _MAX_ID_CHARS and tool_call_id.isprintable():
        return tool_call_id
    return hashlib.sha256(tool_call_id.encode(errors="surrogatepass")).hexdigest()


def _as_text(arguments: Mapping[str, Any] | str | None) -> str | None:
    """In a string, NaN or deep nesting is the model's mistake, with a result, and not a bad request."""
    return arguments if arguments is None or isinstance(arguments, str) else json.dumps(arguments, default=dict)
