"""sidecall beside OpenAI's Realtime API, in plain HTTP so that it carries over to any language.

`answer` is the tool half of a bridge: it reads the model's events, and hands each to `on_event` for the audio half.
"""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp

Json = dict[str, Any]
OnEvent = Callable[[Json], Awaitable[None]]

NO_ANSWER = json.dumps({"error": "This may or may not have gone through. Claim neither; check before trying again."})


async def answer(caller: str, model: aiohttp.ClientWebSocketResponse, on_event: OnEvent) -> None:
    headers = {"Authorization": f"Bearer {os.environ['SIDECALL_API_KEY']}"}
    url = os.environ.get("SIDECALL_URL", "http://127.0.0.1:8640")
    async with aiohttp.ClientSession(url, headers=headers, raise_for_status=True) as gateway:
        async with gateway.post("/v1/calls", json={"from_number": caller}) as response:
            call_id = (await response.json())["call_id"]
        try:
            async with gateway.get("/v1/tools/for/openai-realtime") as response:
                session = {"type": "realtime", "tools": await response.json()}
            await model.send_json({"type": "session.update", "session": session})
            await Bridge(gateway, call_id, model).run(on_event)
        finally:
            await gateway.post(f"/v1/calls/{call_id}/end")


class Bridge:
    def __init__(self, gateway: aiohttp.ClientSession, call_id: str, model: aiohttp.ClientWebSocketResponse) -> None:
        self.gateway, self.call_id, self.model = gateway, call_id, model
        self.turn = 0
        self.unheard: set[str] = set()

    async def run(self, on_event: OnEvent) -> None:
        steps: set[asyncio.Task[None]] = set()
        try:
            async for message in self.model:
                event = message.json()
                if event["type"] == "input_audio_buffer.speech_started":
                    self.turn += 1
                    await self.cancel_unheard()
                elif event["type"] == "response.done" and (tool_calls := completed_tool_calls(event["response"])):
                    await self.cancel_unheard()
                    self.unheard.update(item["call_id"] for item in tool_calls)
                    steps.add(step := asyncio.create_task(self.step(tool_calls, self.turn)))
                    step.add_done_callback(steps.discard)
                await on_event(event)
        finally:
            for step in steps:
                step.cancel()

    async def step(self, tool_calls: list[Json], turn: int) -> None:
        await asyncio.gather(*(self.dispatch(item, turn) for item in tool_calls))
        # If the caller has spoken since, the end of that speech starts the next response.
        if turn == self.turn:
            await self.model.send_json({"type": "response.create"})

    async def dispatch(self, item: Json, turn: int) -> None:
        body = {
            "call_id": self.call_id,
            "tool_call_id": item["call_id"],
            "name": item["name"],
            "arguments": item["arguments"],
            "turn": max(turn, 1),
        }
        try:
            async with self.gateway.post("/v1/dispatch", json=body) as response:
                content = (await response.json())["content"]
            self.unheard.discard(item["call_id"])
        except (aiohttp.ClientError, TimeoutError):
            content = NO_ANSWER
        output = {"type": "function_call_output", "call_id": item["call_id"], "output": content}
        await self.model.send_json({"type": "conversation.item.create", "item": output})

    async def cancel_unheard(self) -> None:
        """A dispatch that is running is answered at once, with what is true of it."""
        for tool_call_id in list(self.unheard):
            try:
                await self.gateway.post(f"/v1/calls/{self.call_id}/cancel", json={"tool_call_id": tool_call_id})
            except (aiohttp.ClientError, TimeoutError):
                continue  # It stays in the set, and is tried again before the next dispatch.
            self.unheard.discard(tool_call_id)


def completed_tool_calls(response: Json) -> list[Json]:
    """An interrupted response can hold a tool call whose arguments were cut off."""
    if response["status"] != "completed":
        return []
    return [item for item in response["output"] if item["type"] == "function_call" and item["status"] == "completed"]
