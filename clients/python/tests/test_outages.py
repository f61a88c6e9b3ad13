"""What the model is told, and how often the endpoint acts, when the way to the gateway fails."""

import asyncio
import json

import pytest
from aiohttp import web

import sidecall
from support import BOOK, FIND, KEY, is_already_done, until


def sentence(result):
    return json.loads(result.content)["error"]


def gateway_result(code):
    result = {"tool_call_id": "x", "name": "book_table", "outcome": "failed", "content": '{"error":"Not sent."}'}
    return web.json_response(result | {"error": {"code": code, "message": ""}})


@pytest.mark.parametrize("fault", ["lose", 502, 503, 504])
async def test_a_retry_books_once(call, proxy, restaurant, fault):
    proxy.faults["dispatch"] += [fault, fault]
    result = await call.dispatch(*BOOK)
    assert (result.outcome, result.content, result.replayed) == ("ok", '{"id":"B-1"}', fault == "lose")
    assert [body["tool_call_id"] for _, body in proxy.sent("dispatch")] == [result.tool_call_id] * 3
    assert len(restaurant.bookings) == 1


async def test_a_stream_that_stops_early_is_retried_and_speaks_once(call, proxy, restaurant):
    spoken = []

    async def speak(text):
        spoken.append(text)
        restaurant.release("/bookings")

    restaurant.hold("/bookings")
    line = web.Response(text='event: speech\ndata: {"text":"One moment."}\n\n', content_type="text/event-stream")
    proxy.faults["dispatch"] += ["cut", line]
    result = await call.dispatch(*BOOK, on_speech=speak)
    assert (result.outcome, result.replayed, spoken, len(restaurant.bookings)) == ("ok", True, ["One moment."], 1)


async def test_a_retried_start_makes_one_call_with_an_id_of_the_gateways_kind(gateway, proxy):
    proxy.faults["calls"] += ["lose", 503, "lose"]
    async with sidecall.Client(retry_for=60) as client, client.call() as first, client.call() as second:
        assert sorted(each["call_id"] for each in await gateway.calls()) == sorted([first.id, second.id])
        assert first.id != second.id
        assert 0 < int(first.id) < 2**53


async def test_a_request_that_cannot_have_arrived_has_failed(hasty_call, proxy):
    await proxy.stop()
    # This finds out that the pooled connection is gone.
    await hasty_call.dispatch(*FIND)
    result = await hasty_call.dispatch(*BOOK)
    assert (result.outcome, result.error.code, result.dispatch_id) == ("failed", "gateway_unreachable", None)
    assert "did not go through" in sentence(result)
    assert "127.0.0.1" not in result.content


@pytest.mark.parametrize("fault", ["lose", 500, 502, 307, 200])
async def test_a_request_that_may_have_arrived_is_unknown(hasty_call, proxy, fault):
    proxy.faults["dispatch"].append(fault)
    result = await hasty_call.dispatch(*BOOK)
    assert result.outcome == "unknown"
    assert "may or may not" in sentence(result)
    assert KEY not in repr(result)


async def test_a_read_is_never_unknown(hasty_call, proxy):
    proxy.faults["dispatch"].append("lose")
    assert (await hasty_call.dispatch(*FIND)).outcome == "failed"


async def test_the_repeat_of_a_lost_answer_is_not_booked_again(hasty_call, proxy, restaurant):
    proxy.faults["dispatch"].append("lose")
    assert (await hasty_call.dispatch(*BOOK)).outcome == "unknown"
    assert is_already_done((await hasty_call.dispatch(*BOOK)).content)
    assert len(restaurant.bookings) == 1


async def test_no_write_goes_out_while_a_cancel_is_owed(hasty_call, proxy, restaurant):
    proxy.faults["dispatch"].append("lose")
    proxy.faults["cancel"] += [503] * 10
    await hasty_call.dispatch(*BOOK)

    refused = await hasty_call.dispatch(*BOOK)
    assert refused.outcome == "failed"
    assert "earlier one" in sentence(refused)
    assert (await hasty_call.dispatch(*FIND)).outcome == "ok"

    proxy.faults["cancel"].clear()
    assert is_already_done((await hasty_call.dispatch(*BOOK)).content)
    assert len(restaurant.bookings) == 1


@pytest.mark.parametrize("code", ["unavailable", "rate_limited"])
async def test_a_failure_that_ignores_the_first_try_is_unknown(call, proxy, code):
    proxy.faults["dispatch"] += [gateway_result(code), "lose", gateway_result(code)]
    assert (await call.dispatch(*BOOK)).outcome == "failed"
    result = await call.dispatch(*BOOK)
    assert (result.outcome, result.error.code) == ("unknown", code)


async def test_a_refusal_has_failed_unless_a_try_came_before_it(call, proxy):
    proxy.faults["dispatch"] += [401, "lose", 401]
    assert [(await call.dispatch(*BOOK)).outcome for _ in range(2)] == ["failed", "unknown"]


async def test_a_silent_gateway_is_given_up_after_the_tools_timeout(call, proxy):
    proxy.faults["dispatch"].append("stall")
    result = await call.dispatch("ring_bell")
    assert (result.outcome, result.error.code) == ("unknown", "gateway_timeout")


async def test_a_dispatch_after_the_end_has_failed(call, restaurant):
    await call.end()
    result = await call.dispatch(*BOOK)
    assert (result.outcome, result.error.code, restaurant.bookings) == ("failed", "call_ended", [])


async def test_closing_the_client_under_a_dispatch_leaves_it_unknown(gateway, restaurant):
    restaurant.hold("/bookings")
    async with sidecall.Client() as client, client.call() as call:
        task = asyncio.create_task(call.dispatch(*BOOK))
        await until(lambda: restaurant.bookings)
        await client.close()
        assert (await task).outcome == "unknown"
