"""Where LiveKit alone can keep a result from the model."""

import json

import pytest

import livekit_agent
from livekit_phone import ringing
from support import BOOK, FIND, is_already_done, until


@pytest.mark.parametrize("interrupts", [True, False])
async def test_a_result_that_waits_for_a_slower_tool_is_not_booked_again(gateway, model, restaurant, interrupts):
    restaurant.hold("/tables")
    async with ringing(livekit_agent.answer, model) as phone:
        updates = []
        phone.session.on("tool_execution_updated", lambda event: updates.append(event.update))
        await phone.say("A table at seven, please.")
        (await model.asked()).call(first=BOOK, slow=FIND)
        await until(lambda: any("B-1" in (getattr(update, "message", None) or "") for update in updates))
        if interrupts:
            await phone.interrupt()
        await phone.say("Hello?")

        prompt = await model.asked()
        assert "B-1" not in json.dumps(prompt.messages)
        prompt.call(again=BOOK)
        prompt = await model.asked()
        prompt.say("Done.")
        restaurant.release("/tables")
    assert is_already_done(prompt.results["again"])
    assert len(restaurant.bookings) == 1


async def test_a_reply_that_starts_while_a_booking_runs_does_not_book_again(gateway, model, restaurant):
    restaurant.hold("/bookings")
    async with ringing(livekit_agent.answer, model) as phone:
        await phone.say("A table at seven, please.")
        (await model.asked()).call(first=BOOK)
        await until(lambda: restaurant.bookings)
        await phone.say("Hello?")
        unaware = await model.asked()
        restaurant.release("/bookings")
        (await model.asked()).say("Booked.")

        unaware.call(again=BOOK)
        prompt = await model.asked()
        prompt.say("Done.")
    assert is_already_done(prompt.results["again"])
    assert len(restaurant.bookings) == 1
