"""A caller for a LiveKit session with no room: text goes in as the user's turn, and comes out as the transcript."""

import asyncio
from contextlib import asynccontextmanager

from livekit.agents import NOT_GIVEN, AgentSession, inference
from livekit.agents.voice.io import TextOutput

from support import CALLER, soon, until


class Phone(TextOutput):
    def __init__(self, session):
        super().__init__(label="phone", next_in_chain=None)
        self.session = session
        self.heard = []

    async def capture_text(self, text):
        self.heard.append(text)

    def flush(self):
        pass

    @property
    def asides(self):
        return [text for text in self.heard if text == "One moment."]

    async def say(self, text):
        self.session.generate_reply(user_input=text)

    async def interrupt(self):
        # As on a real turn, nothing waits for a speech whose tools are still running.
        self.session.interrupt()


class Job:
    """What an entrypoint uses of its `JobContext`."""

    room = NOT_GIVEN

    def __init__(self):
        self.callbacks = []
        self.over = asyncio.Event()

    def add_shutdown_callback(self, callback):
        self.callbacks.append(callback)

    def shutdown(self):
        self.over.set()


@asynccontextmanager
async def ringing(answer, model):
    llm = inference.LLM("scripted", base_url=model.url, api_key="none", api_secret="none" * 8)
    session = AgentSession(llm=llm, vad=None, turn_handling={"turn_detection": "manual"})
    session.output.transcription = phone = Phone(session)
    job = Job()
    try:
        # A job that shuts down waits 15 s for its entrypoint before it closes the session, so this has to return.
        await soon(answer(CALLER, job, session))
        await until(lambda: session.agent_state == "listening")
        yield phone
        await soon(session.aclose())
        await soon(job.over.wait())
    finally:
        await soon(session.aclose())
        await asyncio.gather(*(callback() for callback in job.callbacks))
