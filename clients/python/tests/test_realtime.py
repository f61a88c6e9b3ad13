"""The plain-HTTP example, against a scripted Realtime API whose events are checked with OpenAI's own types."""

import asyncio
import json

import aiohttp
import pytest
from aiohttp import web
from openai.types.realtime import RealtimeClientEvent, RealtimeServerEvent
from pydantic import TypeAdapter

import realtime_http
from support import BOOK, BOOK_LATER, CALLER, FIND, Served, is_already_done, running, soon, until

CLIENT_EVENT, SERVER_EVENT = TypeAdapter(RealtimeClientEvent), TypeAdapter(RealtimeServerEvent)


class RealtimeModel(Served):
    def __init__(self):
        self._received = asyncio.Queue()

    async def handle(self, request):
        self.socket = web.WebSocketResponse()
        await self.socket.prepare(request)
        async for message in self.socket:
            self._received.put_nowait(message.json())
        return self.socket

    async def receive(self, kind):
        event = await soon(self._received.get())
        assert CLIENT_EVENT.validate_python(event).type == kind
        return event

    async def result(self):
        item = (await self.receive("conversation.item.create"))["item"]
        return item["call_id"], item["output"]

    async def send(self, kind, **fields):
        event = {"type": kind, "event_id": "event", **fields}
        SERVER_EVENT.validate_python(event)
        await self.socket.send_json(event)

    async def hear_caller(self):
        await self.send("input_audio_buffer.speech_started", audio_start_ms=0, item_id="item")

    async def call(self, status="completed", **tool_calls):
        output = [
            {"type": "function_call", "status": "completed", "call_id": id, "name": name, "arguments": json.dumps(args)}
            for id, (name, args) in tool_calls.items()
        ]
        await self.send("response.done", response={"status": status, "output": output})


@pytest.fixture
async def realtime(gateway, proxy):
    async with (
        RealtimeModel() as model,
        aiohttp.ClientSession() as session,
        session.ws_connect(model.url) as socket,
        running(realtime_http.answer(CALLER, socket, asyncio.Queue().put)),
    ):
        model.tools = (await model.receive("session.update"))["session"]["tools"]
        await model.hear_caller()
        yield model
        await model.socket.close()
    assert [call["ended"] for call in await gateway.calls()] == [True]


async def test_parallel_tool_calls_get_their_results_and_one_response(realtime, restaurant):
    assert "book_table" in [tool["name"] for tool in realtime.tools]
    restaurant.hold("/bookings")
    await realtime.call(a=BOOK, b=FIND)
    assert await realtime.result() == ("b", '{"free":["19:00"]}')
    restaurant.release("/bookings")
    assert await realtime.result() == ("a", '{"id":"B-1"}')
    await realtime.receive("response.create")
    assert restaurant.bookings == [{"time": "19:00", "phone": CALLER, "turn": 1}]


async def test_an_interrupted_booking_is_made_once(realtime, restaurant):
    restaurant.hold("/bookings")
    await realtime.call(a=BOOK)
    await until(lambda: restaurant.bookings)
    await realtime.hear_caller()
    assert "may or may not" in (await realtime.result())[1]
    restaurant.release("/bookings")

    await realtime.call(b=BOOK)
    assert is_already_done((await realtime.result())[1])
    assert len(restaurant.bookings) == 1


async def test_a_lost_answer_is_unknown_and_booked_once(realtime, proxy, restaurant):
    proxy.faults["dispatch"].append("lose")
    await realtime.call(a=BOOK)
    assert await realtime.result() == ("a", realtime_http.NO_ANSWER)
    await realtime.receive("response.create")

    await realtime.call(b=BOOK)
    assert is_already_done((await realtime.result())[1])
    assert len(restaurant.bookings) == 1


async def test_the_tool_calls_of_a_cancelled_response_are_not_run(realtime, restaurant):
    await realtime.call("cancelled", a=BOOK)
    await realtime.call(b=BOOK_LATER)
    assert (await realtime.result())[0] == "b"
    assert [booking["time"] for booking in restaurant.bookings] == ["20:00"]
