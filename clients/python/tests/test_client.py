"""The client while the gateway can be reached."""

import asyncio
import json

import aiohttp
import pytest

import sidecall
from support import BOOK, BOOK_LATER, CALLER, FIND, KEY, is_already_done, soon, until


async def test_a_call_starts_dispatches_and_ends(gateway, restaurant):
    async with sidecall.Client() as client, client.call(from_number=CALLER, vars={"tier": "gold"}) as call:
        assert call.vars == {"tier": "gold"}
        assert [(tool.name, tool.effect) for tool in call.tools][:2] == [
            ("find_tables", "read"),
            ("book_table", "write"),
        ]
        result = await call.dispatch(*BOOK, tool_call_id="toolu_1", turn=3)
        assert await call.update(vars={"tier": None, "seat": 4}) == {"booking_id": "B-1", "seat": 4}

    assert (result.outcome, result.content, result.error) == ("ok", '{"id":"B-1"}', None)
    assert (result.tool_call_id, result.vars, result.status) == ("toolu_1", {"booking_id": "B-1"}, 200)
    assert restaurant.bookings == [{"time": "19:00", "phone": CALLER, "turn": 3}]
    assert [(each["call_id"], each["ended"]) for each in await gateway.calls()] == [(call.id, True)]


@pytest.mark.parametrize("call_id", ["a/b?c#d é%41", "..", 42])
async def test_a_call_of_any_id_is_ended_when_its_block_raises(gateway, call_id):
    with pytest.raises(ZeroDivisionError):
        async with sidecall.Client() as client, client.call(call_id=call_id):
            raise ZeroDivisionError
    assert [(each["call_id"], each["ended"]) for each in await gateway.calls()] == [(str(call_id), True)]


async def test_provider_lists_hold_the_agents_tools(gateway):
    async with sidecall.Client() as client, client.call(agent="host") as call:
        assert [(tool["name"], "input_schema" in tool) for tool in await call.tools_for("anthropic")] == [
            ("find_tables", True)
        ]


@pytest.mark.parametrize(
    ("options", "details", "status"), [({"api_key": "wrong"}, {}, 401), ({}, {"agent": "nobody"}, 404)]
)
async def test_a_refused_start_raises_and_is_not_retried(proxy, options, details, status):
    with pytest.raises(sidecall.SidecallError) as raised:
        async with sidecall.Client(**options) as client, client.call(**details):
            pass
    assert (raised.value.status, len(proxy.requests)) == (status, 1)


def test_missing_settings_are_named():
    with pytest.raises(ValueError, match="SIDECALL_API_KEY"):
        sidecall.Client()
    with pytest.raises(ValueError, match="http://"):
        sidecall.Client("127.0.0.1:8640", "key")


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [
        ("book_table", '{"time": "19', "invalid_arguments"),
        ("book_table", {"time": float("nan")}, "invalid_arguments"),
        ("book_table", {"time": "\ud800"}, "invalid_arguments"),
        ("book_table", None, "invalid_arguments"),
        ("fly", {}, "unknown_tool"),
    ],
)
async def test_the_models_mistakes_are_results(call, restaurant, name, arguments, code):
    result = await call.dispatch(name, arguments)
    assert (result.outcome, result.error.code, restaurant.bookings) == ("failed", code, [])


async def test_a_repeat_that_is_meant_is_sent(call, restaurant):
    first, second = await call.dispatch(*BOOK), await call.dispatch(*BOOK)
    assert first.tool_call_id != second.tool_call_id
    assert len(restaurant.bookings) == 2


@pytest.mark.parametrize("tool_call_id", ["call_1", "x" * 500, "line\nbreak"])
async def test_a_result_reported_as_lost_is_not_booked_again(call, restaurant, tool_call_id):
    await call.dispatch(*BOOK, tool_call_id=tool_call_id)
    call.cancel(tool_call_id)
    assert is_already_done((await call.dispatch(*BOOK)).content)
    assert len(restaurant.bookings) == 1


async def test_a_cancelled_task_tells_the_gateway_before_the_next_dispatch(call, proxy, restaurant):
    restaurant.hold("/bookings")
    proxy.faults["cancel"] += [503, "lose"]
    task = asyncio.create_task(call.dispatch(*BOOK, tool_call_id="first"))
    await until(lambda: restaurant.bookings)
    task.cancel()
    await asyncio.wait([task])
    restaurant.release("/bookings")

    assert (await call.dispatch(*BOOK_LATER)).error.code == "held"
    assert [route for route, *_ in proxy.requests] == ["calls", "dispatch", "cancel", "cancel", "cancel", "dispatch"]
    assert [body for _, body in proxy.sent("cancel")] == [{"tool_call_id": "first"}] * 3
    assert task.cancelled()
    assert len(restaurant.bookings) == 1


async def test_a_dispatch_cancelled_while_it_waits_for_a_cancel_leaves_that_cancel_running(call, proxy, restaurant):
    await call.dispatch(*BOOK, tool_call_id="first")
    proxy.faults["cancel"].append(gate := asyncio.Event())
    call.cancel("first")
    task = asyncio.create_task(call.dispatch(*BOOK, tool_call_id="second"))
    await until(lambda: proxy.sent("cancel"))
    task.cancel()
    gate.set()

    assert is_already_done((await call.dispatch(*BOOK, tool_call_id="third")).content)
    assert [body["tool_call_id"] for _, body in proxy.sent("dispatch")] == ["first", "third"]
    assert len(proxy.sent("cancel")) == 1


async def test_only_a_tool_with_speech_and_a_listener_uses_the_event_stream(call, proxy):
    listener = asyncio.Queue().put
    await call.dispatch(*FIND, on_speech=listener)
    await call.dispatch(*BOOK)
    await call.dispatch(*BOOK, on_speech=listener)
    assert [headers["Accept"] == "text/event-stream" for headers, _ in proxy.sent("dispatch")] == [False, False, True]


async def test_parallel_tools_share_a_line_and_the_next_wait_says_it_again(call, restaurant):
    spoken = asyncio.Queue()
    for _ in range(2):
        booked = len(restaurant.bookings)
        restaurant.hold("/bookings")
        both = asyncio.gather(*(call.dispatch(*each, on_speech=spoken.put) for each in (BOOK, BOOK_LATER)))
        assert await soon(spoken.get()) == "One moment."
        await until(lambda: len(restaurant.bookings) == booked + 2)  # noqa: B023
        restaurant.release("/bookings")
        assert [result.outcome for result in await both] == ["ok", "ok"]
        assert spoken.empty()


async def test_a_listener_that_raises_does_not_cost_a_long_result(call, restaurant):
    async def broken(_):
        restaurant.release("/bookings")
        raise RuntimeError("no voice")

    answer = {"id": "B-1", "notes": "é\u2028\n" * 60_000}
    restaurant.bodies["/bookings"] = json.dumps(answer, ensure_ascii=False)
    restaurant.hold("/bookings")
    assert json.loads((await call.dispatch(*BOOK, on_speech=broken)).content) == answer


async def test_the_wait_follows_the_tools_timeout_and_retry_rule(call):
    longest = {tool.name: tool.longest for tool in call.tools}
    assert (longest["ring_bell"], longest["page_waiter"]) == (0.2, 31)


async def test_the_operators_key_can_act_as_another_tenant(gateway):
    async with aiohttp.request(
        "POST", f"{gateway.url}/v1/tenants", json={"name": "Cafe"}, headers={"Authorization": f"Bearer {KEY}"}
    ) as response:
        tenant = (await response.json())["id"]
    async with sidecall.Client(tenant=tenant) as client, client.call() as call:
        assert (call.tools, await gateway.calls()) == ([], [])
