"""Where Pipecat alone can lose or change a result, and its MCP client."""

import json
import os

import pytest
from mcp.client.session_group import StreamableHttpParameters
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.services.mcp_service import MCPClient
from pipecat.workers.runner import WorkerRunner

import pipecat_bot
import sidecall
from pipecat_phone import ringing
from support import BOOK, BOOK_LATER, CALLER, FIND, KEY, is_already_done, until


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


async def answer_over_mcp(caller, ears, llm, mouth, user_params):
    async with sidecall.Client() as client, client.call(from_number=caller) as call:
        url, headers = f"{os.environ['SIDECALL_URL']}/mcp", {"Authorization": f"Bearer {KEY}", "X-Call-Id": call.id}
        async with MCPClient(StreamableHttpParameters(url=url, headers=headers)) as mcp:
            user, assistant = LLMContextAggregatorPair(LLMContext(tools=await mcp.tools()), user_params=user_params)
            runner = WorkerRunner(handle_sigint=False)
            await runner.add_workers(PipelineWorker(Pipeline([*ears, user, llm, *mouth, assistant])))
            await runner.run()


async def test_the_mcp_client_runs_tools_in_the_call(gateway, model, restaurant):
    async with ringing(answer_over_mcp, model) as phone:
        await phone.say("A table at seven, please.")
        (await model.asked()).call(a=BOOK, b=("find_tables", {"day": "someday"}))
        prompt = await model.asked()
        prompt.say("Done.")
    assert json.loads(prompt.results["a"]) == '{"id":"B-1"}'
    assert "saturday" in prompt.results["b"]
    assert restaurant.bookings == [{"time": "19:00", "phone": CALLER, "turn": 1}]


async def test_a_booking_interrupted_over_mcp_is_made_once(gateway, model, restaurant):
    restaurant.hold("/bookings")
    async with ringing(answer_over_mcp, model) as phone:
        await phone.say("A table at seven, please.")
        (await model.asked()).call(first=BOOK)
        await until(lambda: restaurant.bookings)
        await phone.interrupt()
        await phone.say("Hello?")
        prompt = await model.asked()
        await gateway.until(lambda record: "early_answer" in record)
        restaurant.release("/bookings")
        prompt.call(again=BOOK)
        prompt = await model.asked()
        prompt.say("Done.")
    assert is_already_done(json.loads(prompt.results["again"]))
    assert len(restaurant.bookings) == 1
