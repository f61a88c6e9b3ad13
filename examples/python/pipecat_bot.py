"""A Pipecat bot whose tools run through sidecall. Call `answer` from your `bot()`, with the services that you use."""

from collections.abc import Sequence

from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, LLMUserAggregatorParams
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.workers.runner import WorkerRunner

import sidecall
import sidecall.pipecat


async def answer(
    caller: str,
    ears: Sequence[FrameProcessor],
    llm: FrameProcessor,
    mouth: Sequence[FrameProcessor],
    user_params: LLMUserAggregatorParams | None = None,
) -> None:
    """`ears` is `[transport.input(), stt]`, and `mouth` is `[tts, transport.output()]`."""
    async with sidecall.Client() as client, client.call(from_number=caller) as call:
        context = LLMContext(tools=await sidecall.pipecat.tools(call))
        user, assistant = LLMContextAggregatorPair(context, user_params=user_params)
        runner = WorkerRunner(handle_sigint=False)
        await runner.add_workers(PipelineWorker(Pipeline([*ears, user, llm, *mouth, assistant])))
        await runner.run()
