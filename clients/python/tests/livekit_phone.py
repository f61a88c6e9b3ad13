"""A caller for a LiveKit session with no room: text goes in as the user's turn, and comes out as the transcript."""

from contextlib import asynccontextmanager

from livekit.agents import AgentSession, inference
from livekit.agents.voice.io import TextOutput

from support import CALLER, running, until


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


@asynccontextmanager
async def ringing(answer, model):
    llm = inference.LLM("scripted", base_url=model.url, api_key="none", api_secret="none" * 8)
    session = AgentSession(llm=llm, vad=None, turn_handling={"turn_detection": "manual"})
    session.output.transcription = phone = Phone(session)
    async with running(answer(CALLER, session)) as task:
        await until(lambda: task.done() or session.agent_state == "listening")
        yield phone
        await session.aclose()
