"""A LiveKit agent whose tools run through sidecall. Await `answer` in your entrypoint, with your own session."""

import asyncio

from livekit import rtc
from livekit.agents import NOT_GIVEN, Agent, AgentSession, NotGivenOr

import sidecall
import sidecall.livekit

INSTRUCTIONS = "You take table bookings over the phone."


async def answer(caller: str, session: AgentSession[None], room: NotGivenOr[rtc.Room] = NOT_GIVEN) -> None:
    closed = asyncio.Event()
    session.on("close", lambda _: closed.set())
    async with sidecall.Client() as client, client.call(from_number=caller) as call:
        await session.start(Agent(instructions=INSTRUCTIONS, tools=sidecall.livekit.tools(call)), room=room)
        await closed.wait()
