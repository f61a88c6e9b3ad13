"""The frameworks' own MCP clients, with a call's token in place of the adapters."""

import json
import os
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from livekit.agents import Agent
from livekit.agents.llm.mcp import MCPServerHTTP, MCPToolset
from mcp.client.session_group import StreamableHttpParameters
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair
from pipecat.services.mcp_service import MCPClient
from pipecat.workers.runner import WorkerRunner

import livekit_phone
import pipecat_phone
import sidecall
from support import BOOK, CALLER, PATIENCE, is_already_done, until


@asynccontextmanager
async def mcp_settings(caller):
    async with sidecall.Client() as client, client.call(from_number=caller) as call:
        yield {"url": f"{os.environ['SIDECALL_URL']}/mcp", "headers": {"Authorization": f"Bearer {call.token}"}}


async def answer_in_pipecat(caller, transport, stt, llm, tts, user_params):
    async with mcp_settings(caller) as settings, MCPClient(StreamableHttpParameters(**settings)) as mcp:
        user, assistant = LLMContextAggregatorPair(LLMContext(tools=await mcp.tools()), user_params=user_params)
        runner = WorkerRunner(handle_sigint=False)

        async def hang_up(*_):
            await runner.cancel()

        transport.add_event_handler("on_client_disconnected", hang_up)
        pipeline = Pipeline([transport.input(), stt, user, llm, tts, transport.output(), assistant])
        await runner.add_workers(PipelineWorker(pipeline))
        await runner.run()


async def answer_in_livekit(caller, ctx, session):
    stack = AsyncExitStack()
    ctx.add_shutdown_callback(stack.aclose)
    session.on("close", lambda _: ctx.shutdown())
    settings = await stack.enter_async_context(mcp_settings(caller))
    server = MCPServerHTTP(**settings, timeout=PATIENCE, client_session_timeout_seconds=PATIENCE)
    await session.start(Agent(instructions="Book tables.", tools=[MCPToolset(id="sidecall", mcp_server=server)]))


@pytest.mark.parametrize(
    ("ringing", "answer"),
    [(pipecat_phone.ringing, answer_in_pipecat), (livekit_phone.ringing, answer_in_livekit)],
    ids=["pipecat", "livekit"],
)
async def test_tools_run_in_the_tokens_call(gateway, model, restaurant, ringing, answer):
    async with ringing(answer, model) as phone:
        await phone.say("A table at seven, please.")
        (await model.asked()).call(a=BOOK, b=("find_tables", {"day": "someday"}))
        prompt = await model.asked()
        prompt.say("Done.")
    assert "B-1" in prompt.results["a"]
    assert "saturday" in prompt.results["b"]
    assert restaurant.bookings == [{"time": "19:00", "phone": CALLER, "turn": 1}]


async def test_a_booking_interrupted_in_pipecat_is_made_once(gateway, model, restaurant):
    restaurant.hold("/bookings")
    async with pipecat_phone.ringing(answer_in_pipecat, model) as phone:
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
