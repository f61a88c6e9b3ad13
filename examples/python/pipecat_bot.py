"""A Pipecat bot whose tools run through sidecall. Call `answer` from your `bot()`, with the services that you use."""

from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.transports.base_transport import BaseTransport
from pipecat.workers.runner import WorkerRunner

import sidecall
import sidecall.pipecat


async def answer(
    caller: str,
    transport: BaseTransport,
    stt: FrameProcessor,
    llm: FrameProcessor,
    tts: FrameProcessor,
    user_params: LLMUserAggregatorParams | None = None,
) -> None:
    """Returns when the caller hangs up. The prompt is the `system_instruction` in the settings of `llm`."""
    runner = WorkerRunner(handle_sigint=False)

    async def hang_up(*_: object) -> None:
        await runner.cancel()

    transport.add_event_handler("on_client_disconnected", hang_up)

    async with sidecall.Client() as client, client.call(from_number=caller) as call:
        context = LLMContext(tools=await sidecall.pipecat.tools(call))
        user, assistant = LLMContextAggregatorPair(context, user_params=user_params)
        pipeline = Pipeline([transport.input(), stt, user, llm, tts, transport.output(), assistant])
        await runner.add_workers(PipelineWorker(pipeline))
        await runner.run()
