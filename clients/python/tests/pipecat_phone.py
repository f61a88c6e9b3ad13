"""A caller for a Pipecat pipeline: text goes in where the STT would be, and comes out where the TTS would be."""

import asyncio
from contextlib import asynccontextmanager

from pipecat.frames.frames import (
    FunctionCallResultFrame,
    InterruptionFrame,
    LLMMessagesAppendFrame,
    LLMTextFrame,
    StartFrame,
    TTSSpeakFrame,
)
from pipecat.processors.aggregators.llm_response_universal import LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.openai.llm import OpenAILLMService
from pipecat.transports.base_transport import BaseTransport
from pipecat.turns.user_turn_strategies import ExternalUserTurnStrategies

from support import CALLER, running, soon


class Phone(FrameProcessor):
    """With `keep_results`, it keeps results back as an output transport does while it plays audio."""

    def __init__(self):
        super().__init__()
        self.asides = []
        self.heard = []
        self.keep_results = False
        self.kept = []
        self.interrupted = asyncio.Event()
        self.started = asyncio.Event()
        self.ears = Wire()

    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        match frame:
            case StartFrame():
                self.started.set()
            case TTSSpeakFrame():
                assert not frame.append_to_context
                self.asides.append(frame.text)
            case LLMTextFrame():
                self.heard.append(frame.text)
            case InterruptionFrame():
                self.interrupted.set()
            case FunctionCallResultFrame() if self.keep_results:
                self.kept.append(frame)
                return
        await self.push_frame(frame, direction)

    async def say(self, text):
        await self.ears.push_frame(LLMMessagesAppendFrame([{"role": "user", "content": text}], run_llm=True))

    async def interrupt(self):
        self.interrupted.clear()
        await self.ears.push_frame(InterruptionFrame())
        await soon(self.interrupted.wait())


class Wire(FrameProcessor):
    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        await self.push_frame(frame, direction)


class Line(BaseTransport):
    """Like a real transport, it reports a hang-up and leaves the pipeline running."""

    def __init__(self, phone):
        super().__init__()
        self._phone = phone
        self._register_event_handler("on_client_disconnected")

    def input(self):
        return self._phone.ears

    def output(self):
        return self._phone

    async def hang_up(self):
        await self._call_event_handler("on_client_disconnected", CALLER)


@asynccontextmanager
async def ringing(answer, model, tts=None, **llm_options):
    phone = Phone()
    line = Line(phone)
    settings = OpenAILLMService.Settings(model="scripted")
    llm = OpenAILLMService(api_key="none", base_url=model.url, settings=settings, **llm_options)
    # The default strategies load a turn-detection model.
    turns = LLMUserAggregatorParams(user_turn_strategies=ExternalUserTurnStrategies())
    async with running(answer(CALLER, line, Wire(), llm, tts or Wire(), turns)):
        await soon(phone.started.wait())
        yield phone
        await line.hang_up()
