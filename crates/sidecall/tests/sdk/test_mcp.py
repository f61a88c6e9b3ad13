"""/mcp with the official client, in both protocol generations, and the example."""

import asyncio
import contextlib
import json
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

EXAMPLE = Path(__file__).parents[4] / "examples/mcp/call_tool.py"
BOOKING = {"caller": "+15550100", "guests": 2}


@pytest.fixture(params=["legacy", "2026-07-28"])
def talk(request, api):
    """Runs a coroutine function with a client that holds a new call's token."""
    token = api.post("/v1/calls", json={"from_number": "+15550100"}).json()["token"]

    async def connect(script):
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
            transport = streamable_http_client(api.env["SIDECALL_URL"] + "/mcp", http_client=http)
            async with Client(transport, mode=request.param) as client:
                return await asyncio.wait_for(script(client), 30)

    return lambda script: asyncio.run(connect(script))


def test_tools_come_with_hints_and_without_constants(talk):
    book, hours = talk(lambda client: client.list_tools()).tools
    assert book.input_schema["properties"] == {"guests": {"type": "integer", "minimum": 1}}
    assert (book.annotations.read_only_hint, hours.annotations.read_only_hint) == (False, True)


def test_clients_that_count_ids_alike_each_get_their_booking(talk, endpoint):
    endpoint.gate.set()
    for _ in range(2):
        result = talk(lambda client: client.call_tool("book", {"guests": "2"}))
        assert (result.is_error, result.content[0].text) == (False, '{"id":"B-7"}')
    assert endpoint.bookings == [BOOKING, BOOKING]


def test_bad_arguments_are_a_result(talk, endpoint):
    result = talk(lambda client: client.call_tool("book", {"guests": 0}))
    assert result.is_error
    assert "guests" in json.loads(result.content[0].text)["error"]
    assert endpoint.bookings == []


def test_speech_comes_as_progress_before_the_result(talk, endpoint):
    spoken = []

    async def speak(progress, total, message):
        spoken.append(message)
        endpoint.gate.set()

    result = talk(lambda client: client.call_tool("book", {"guests": 2}, progress_callback=speak))
    assert (spoken, result.is_error) == (["One moment."], False)


def test_an_interrupted_booking_is_made_once(talk, api, endpoint):
    async def interrupt(client):
        booking = asyncio.create_task(client.call_tool("book", {"guests": 2}))
        await asyncio.to_thread(endpoint.arrived.wait, 30)
        booking.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await booking
        while "early_answer" not in api.get("/v1/dispatches").json()["dispatches"][0]:
            await asyncio.sleep(0.02)
        endpoint.gate.set()
        return await client.call_tool("book", {"guests": 2})

    again = json.loads(talk(interrupt).content[0].text)
    assert (again["result"], endpoint.bookings) == ({"id": "B-7"}, [BOOKING])


def test_the_example(api, endpoint):
    command = [sys.executable, "-u", EXAMPLE, "book", '{"guests": 2}']
    with subprocess.Popen(command, env=api.env, stdout=subprocess.PIPE, text=True) as example:
        assert [example.stdout.readline() for _ in range(2)] == ["tools: book hours\n", "say: One moment.\n"]
        endpoint.gate.set()
        assert example.stdout.read() == 'result: {"id":"B-7"}\n'
    assert (example.returncode, endpoint.bookings) == (0, [BOOKING])
    assert api.get("/v1/calls").json()["calls"][0]["ended"]
