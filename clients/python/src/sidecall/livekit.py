"""A call's tools for LiveKit Agents: `Agent(instructions=..., tools=sidecall.livekit.tools(call))`.

LiveKit does not cancel a tool when the caller interrupts, and adds a step's results to the chat context only when all
of its tools and its speech are done. A reply that starts before then is made without them. So a result counts as heard
only if it is added before any interruption or new reply.
"""

import asyncio
from typing import Any

from livekit.agents import AgentSession, FunctionToolsExecutedEvent, RunContext, SpeechCreatedEvent, llm
from livekit.agents.utils import is_given

from sidecall import Call, Result, Tool

__all__ = ["tools"]

# The event loop holds tasks only weakly.
_watchers: set[asyncio.Task[None]] = set()


def tools(call: Call) -> list[llm.Tool | llm.Toolset]:
    """The agent's tools. Other tools can be added to the list."""
    return [_function_tool(call, tool) for tool in call.tools]


def _function_tool(call: Call, tool: Tool) -> llm.Tool:
    async def handle(raw_arguments: dict[str, object], context: RunContext[Any]) -> str:
        result = await _ToolCall(call, context).run(tool.name, raw_arguments)
        # An `unknown` is not marked as an error, or the model would take it for a failure.
        if result.outcome == "failed":
            raise llm.ToolError(result.content)
        return result.content

    schema = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return llm.function_tool(handle, raw_schema=schema)


class _ToolCall:
    """One tool call, from its dispatch until its result is in the chat context."""

    def __init__(self, call: Call, context: RunContext[Any]) -> None:
        self._call = call
        self._session = context.session
        self._speech = context.speech_handle
        self._function_call = context.function_call
        self._id = context.function_call.call_id or context.function_call.id
        self._over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._answered = False
        self._missed = False

    async def run(self, name: str, arguments: dict[str, object]) -> Result:
        self._session.on("function_tools_executed", self._on_results_added)
        self._session.on("speech_created", self._on_speech_created)
        self._speech.add_done_callback(self._on_speech_done)
        watcher = asyncio.create_task(self._watch(), name="sidecall-watch")
        _watchers.add(watcher)
        watcher.add_done_callback(_watchers.discard)

        turn = max(1, sum(item.type == "message" and item.role == "user" for item in self._session.history.items))
        on_speech = self._speak if _can_speak_aside(self._session) else None
        result = await self._call.dispatch(name, arguments, tool_call_id=self._id, turn=turn, on_speech=on_speech)
        self._answered = True
        if self._missed:
            self._miss()
        return result

    async def _speak(self, text: str) -> None:
        # A line is for silence. Queued behind other speech, it would delay the answer.
        if not self._speech.interrupted and "speaking" not in (self._session.agent_state, self._session.user_state):
            self._session.say(text, add_to_chat_ctx=False)

    async def _watch(self) -> None:
        try:
            await self._speech.wait_if_not_interrupted([self._over])
        finally:
            self._session.off("function_tools_executed", self._on_results_added)
            self._session.off("speech_created", self._on_speech_created)
            self._speech.remove_done_callback(self._on_speech_done)
        if not self._over.done():
            # The gateway answers a running dispatch at once with what is true of it, so the next turn need not wait.
            self._missed = True
            self._call.cancel(self._id)

    def _on_results_added(self, event: FunctionToolsExecutedEvent) -> None:
        if any(added.id == self._function_call.id for added in event.function_calls):
            self._finish(heard=not self._speech.interrupted)

    def _on_speech_created(self, event: SpeechCreatedEvent) -> None:
        if event.source != "say" and not self._over.done():
            self._miss()

    def _on_speech_done(self, _: object) -> None:
        self._finish(heard=False)

    def _finish(self, *, heard: bool) -> None:
        if not self._over.done():
            self._over.set_result(None)
            if not heard:
                self._miss()

    def _miss(self) -> None:
        """A dispatch that still runs is reported once it has its answer."""
        self._missed = True
        if self._answered:
            self._call.cancel(self._id)


def _can_speak_aside(session: AgentSession[Any]) -> bool:
    """Without a TTS, a realtime model would have to say the line itself, which puts it into its context."""
    agent = session.current_agent
    tts = agent.tts if is_given(agent.tts) else session.tts
    model = agent.llm if is_given(agent.llm) else session.llm
    return tts is not None or not isinstance(model, llm.RealtimeModel)
