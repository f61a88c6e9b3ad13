"""A call's tools for Pipecat: `LLMContext(messages, tools=await sidecall.pipecat.tools(call))`.

An interruption cancels a running handler, and so its dispatch. A result that is already in travels to the context as a
frame, behind any audio; a cancel frame can overtake it, and the model can run again first. So a result counts as heard
only once Pipecat reports it in the context.
"""

import json
from decimal import Decimal
from typing import Any
from weakref import WeakSet

from pipecat.adapters.llm.schemas.direct_function import DirectFunction
from pipecat.adapters.llm.schemas.function_schema import FunctionSchema
from pipecat.frames.frames import FunctionCallResultProperties, TTSSpeakFrame
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.services.llm_service import FunctionCallParams, LLMService

from sidecall import Call

__all__ = ["tools"]


async def tools(call: Call) -> list[FunctionSchema | DirectFunction]:
    """The agent's tools, each with its handler. Other tools can be added to the list."""
    handle = _Handler(call).handle
    return [
        FunctionSchema(
            name=tool["name"],
            description=tool["description"],
            properties=tool["parameters"].get("properties", {}),
            required=tool["parameters"].get("required", []),
            handler=handle,
        )
        # Pipecat has no place for `$defs`, and this list has them written out.
        for tool in await call.tools_for("openai-realtime")
    ]


class _Handler:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._not_in_context: set[str] = set()
        self._watched: WeakSet[LLMService[Any]] = WeakSet()

    async def handle(self, params: FunctionCallParams) -> None:
        if params.llm not in self._watched:
            self._watched.add(params.llm)
            params.llm.add_event_handler("on_function_calls_started", self._report_unheard)
            self._report_unheard()

        async def speak(text: str) -> None:
            await params.llm.push_frame(TTSSpeakFrame(text, append_to_context=False))

        result = await self._call.dispatch(
            params.function_name,
            params.arguments,
            tool_call_id=params.tool_call_id,
            turn=_turn(params.context),
            on_speech=speak,
        )

        async def heard() -> None:
            self._not_in_context.discard(result.tool_call_id)

        self._not_in_context.add(result.tool_call_id)
        properties = FunctionCallResultProperties(on_context_updated=heard)
        await params.result_callback(_value(result.content), properties=properties)

    def _report_unheard(self, *_: object) -> None:
        """The model is calling tools again, and has decided to without these results."""
        while self._not_in_context:
            self._call.cancel(self._not_in_context.pop())


def _turn(context: LLMContext) -> int:
    return max(1, sum(isinstance(message, dict) and message.get("role") == "user" for message in context.messages))


def _value(content: str) -> object:
    """Pipecat encodes a result as JSON. It takes an empty one for no result, and then does not run the model."""
    try:
        return json.loads(content, parse_float=_exact) or content
    except (ValueError, ArithmeticError, RecursionError):
        return content or '""'


def _exact(digits: str) -> float | str:
    """A number that a float would change keeps its digits, as a string."""
    number = float(digits)
    return number if Decimal(repr(number)) == Decimal(digits) else digits
