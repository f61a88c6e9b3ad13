"""A LiveKit agent whose tools run through sidecall. Await `answer` in your entrypoint, with your own session."""

from contextlib import AsyncExitStack

from livekit.agents import Agent, AgentSession, JobContext

import sidecall
import sidecall.livekit

INSTRUCTIONS = "You take table bookings over the phone."


async def answer(caller: str, ctx: JobContext, session: AgentSession[None]) -> None:
    # The conversation outlives the entrypoint, so the call ends with the job, and the job with the session.
    stack = AsyncExitStack()
    ctx.add_shutdown_callback(stack.aclose)
    session.on("close", lambda _: ctx.shutdown())

    client = await stack.enter_async_context(sidecall.Client())
    call = await stack.enter_async_context(client.call(from_number=caller))
    await session.start(Agent(instructions=INSTRUCTIONS, tools=sidecall.livekit.tools(call)), room=ctx.room)
