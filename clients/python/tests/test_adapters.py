"""What both adapters must do: the examples, in the real frameworks, driven by a scripted model."""

import json

import pytest

import livekit_agent
import livekit_phone
import pipecat_bot
import pipecat_phone
from support import BOOK, BOOK_LATER, CALLER, FIND, is_already_done, until

FRAMEWORKS = {
    "pipecat": (pipecat_phone.ringing, pipecat_bot.answer),
    "livekit": (livekit_phone.ringing, livekit_agent.answer),
}


@pytest.fixture(params=FRAMEWORKS)
async def phone(request, model, gateway, proxy):
    ringing, answer = FRAMEWORKS[request.param]
    async with ringing(answer, model) as phone:
        await phone.say("A table at seven, please.")
        yield phone
    assert [call["ended"] for call in await gateway.calls()] == [True]


async def finish(prompt, phone):
    prompt.say("Done.")
    await until(lambda: "Done." in phone.heard)


async def test_a_booking_is_announced_made_and_reported(phone, model, restaurant, gateway, proxy):
    restaurant.hold("/bookings")
    prompt = await model.asked()
    assert list(prompt.tools["book_table"]["parameters"]["properties"]) == ["time"]
    prompt.call(call_1=BOOK)
    assert await until(lambda: phone.asides) == ["One moment."]
    restaurant.release("/bookings")

    prompt = await model.asked()
    assert json.loads(prompt.results["call_1"]) == {"id": "B-1"}
    await finish(prompt, phone)
    assert restaurant.bookings == [{"time": "19:00", "phone": CALLER, "turn": 1}]
    assert [record["tool_call_id"] for record in await gateway.records()] == ["call_1"]

    await phone.say("Thanks.")
    prompt = await model.asked()
    prompt.say("Bye.")
    assert "One moment" not in json.dumps(prompt.messages)
    assert not proxy.sent("cancel")


async def test_parallel_tool_calls_run_side_by_side(phone, model, restaurant, proxy):
    restaurant.hold("/bookings")
    (await model.asked()).call(a=BOOK, b=BOOK_LATER, c=FIND)
    await until(lambda: len(restaurant.bookings) == 2 and restaurant.seen["/tables"])
    restaurant.release("/bookings")

    prompt = await model.asked()
    results = {id: json.loads(content) for id, content in prompt.results.items()}
    assert ({results["a"]["id"], results["b"]["id"]}, results["c"]) == ({"B-1", "B-2"}, {"free": ["19:00"]})
    await finish(prompt, phone)
    assert not proxy.sent("cancel")


async def interrupt_a_booking(phone, model, restaurant):
    restaurant.hold("/bookings")
    (await model.asked()).call(first=BOOK)
    await until(lambda: restaurant.bookings)
    await phone.interrupt()
    await phone.say("Hello? Did that work?")
    prompt = await model.asked()
    restaurant.release("/bookings")
    assert "B-1" not in json.dumps(prompt.messages)
    return prompt


async def test_an_interrupted_booking_is_made_once(phone, model, restaurant):
    (await interrupt_a_booking(phone, model, restaurant)).call(again=BOOK)
    prompt = await model.asked()
    assert is_already_done(prompt.results["again"])
    await finish(prompt, phone)
    assert len(restaurant.bookings) == 1


async def test_a_change_of_mind_after_an_interruption_is_held(phone, model, restaurant):
    (await interrupt_a_booking(phone, model, restaurant)).call(later=BOOK_LATER)
    prompt = await model.asked()
    assert "19:00" in prompt.results["later"]
    await finish(prompt, phone)
    assert len(restaurant.bookings) == 1


async def test_a_result_that_the_model_had_allows_one_more(phone, model, restaurant, proxy):
    (await model.asked()).call(first=BOOK)
    await model.asked()
    await phone.interrupt()
    await phone.say("And one more of those.")
    (await model.asked()).call(second=BOOK)

    prompt = await model.asked()
    assert json.loads(prompt.results["second"]) == {"id": "B-2"}
    await finish(prompt, phone)
    assert [booking["turn"] for booking in restaurant.bookings] == [1, 2]
    assert not proxy.sent("cancel")


async def test_a_failure_reaches_the_model_in_the_gateways_words(phone, model):
    (await model.asked()).call(a=("find_tables", {"day": "someday"}))
    prompt = await model.asked()
    assert "saturday" in json.dumps(json.loads(prompt.results["a"]))
    await finish(prompt, phone)


async def test_a_gateway_that_is_gone_gives_the_model_a_sentence(phone, model, proxy):
    proxy.faults["dispatch"].append(500)
    (await model.asked()).call(a=BOOK)
    prompt = await model.asked()
    assert "may or may not" in json.loads(prompt.results["a"])["error"]
    await finish(prompt, phone)
