"""Where Pipecat alone can lose or change a result."""

import json

import pytest
from pipecat.frames.frames import TTSAudioRawFrame
from pipecat.services.settings import TTSSettings
from pipecat.services.tts_service import TTSService

import pipecat_bot
from pipecat_phone import ringing
from support import BOOK, BOOK_LATER, FIND, is_already_done, until


async def test_a_result_that_is_not_in_the_context_is_not_booked_again(gateway, model, restaurant):
    async with ringing(pipecat_bot.answer, model) as phone:
        phone.keep_results = True
        await phone.say("A table at seven, please.")
        (await model.asked()).call(first=BOOK)
        await until(lambda: phone.kept)
        phone.keep_results = False
        await phone.interrupt()
        await phone.say("Hello?")

        prompt = await model.asked()
        assert "B-1" not in json.dumps(prompt.messages)
        prompt.call(again=BOOK)
        prompt = await model.asked()
        prompt.say("Done.")
    assert is_already_done(prompt.results["again"])
    assert len(restaurant.bookings) == 1


async def test_tool_calls_that_run_in_turn_do_not_hold_each_other(gateway, model, restaurant):
    async with ringing(pipecat_bot.answer, model, run_in_parallel=False) as phone:
        phone.keep_results = True
        await phone.say("Two tables, please.")
        (await model.asked()).call(a=BOOK, b=BOOK_LATER)
        await until(lambda: len(phone.kept) == 2)
    assert [frame.result for frame in phone.kept] == [{"id": "B-1"}, {"id": "B-2"}]


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("[]", '"[]"'),
        ("false", '"false"'),
        ('{"price":19.5,"exact":0.1234567890123456789012}', '{"price": 19.5, "exact": "0.1234567890123456789012"}'),
    ],
)
async def test_empty_answers_and_long_numbers_reach_the_model(gateway, model, restaurant, body, shown):
    restaurant.bodies["/tables"] = body
    async with ringing(pipecat_bot.answer, model) as phone:
        await phone.say("What is free?")
        prompt = await model.asked()
        assert prompt.tools["find_tables"]["parameters"]["properties"]["day"]["enum"] == ["friday", "saturday"]
        prompt.call(a=FIND)
        prompt = await model.asked()
        prompt.say("Done.")
    assert prompt.results["a"] == shown


class SilentTTS(TTSService):
    def __init__(self):
        settings = TTSSettings(model=None, voice=None, language=None)
        super().__init__(push_start_frame=True, push_stop_frames=True, settings=settings)
        self.spoken = []

    async def run_tts(self, text, context_id):
        self.spoken.append(text.strip())
        yield TTSAudioRawFrame(bytes(320), self.sample_rate, 1, context_id=context_id)


async def test_a_tts_service_speaks_the_line_and_keeps_it_out_of_the_context(gateway, model, restaurant):
    tts = SilentTTS()
    restaurant.hold("/bookings")
    async with ringing(pipecat_bot.answer, model, tts) as phone:
        await phone.say("A table at seven, please.")
        (await model.asked()).call(a=BOOK)
        await until(lambda: tts.spoken)
        restaurant.release("/bookings")
        prompt = await model.asked()
        prompt.say("Done.")
        await until(lambda: len(tts.spoken) == 2)
    assert tts.spoken == ["One moment.", "Done."]
    assert [message["role"] for message in prompt.messages] == ["user", "assistant", "tool"]
    assert "One moment" not in json.dumps(prompt.messages)
