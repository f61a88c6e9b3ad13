"""Calls in which things go wrong, and the judging of each answer."""

import asyncio
import itertools
import random
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from ...api import Json
from ...gateway import tool
from ...lab import require
from ...unruly import Unruly

TIMEOUT_SECONDS = 2
# For the way to the gateway and back, and this program's own delays.
MARGIN_SECONDS = 1

HEALTHY = {"prompt": 58, "slow": 20, "large": 1}
BROKEN = {"hang": 3, "drip": 2, "reset": 4, "junk": 4, "crash": 3, "refuse": 3}
BEHAVIOURS = HEALTHY | BROKEN | {"late": 2}
TOOLS = {"read": 4, "secure_read": 1, "write": 3, "secure_write": 1, "once_write": 1}
SCENES = {"plain": 70, "retried": 8, "retried meanwhile": 6, "cancelled": 8, "disconnected": 8}


def tools(endpoint: Unruly, edition: int) -> list[Json]:
    text = {"type": "string", "description": f"edition {edition}."}
    parameters = {"type": "object", "properties": {"behaviour": text, "note": text}}

    def named(name: str) -> Json:
        origin, effect = endpoint.secure_url if "secure" in name else endpoint.server.url, name.split("_")[-1]
        settings: Json = {"once": True} if "once" in name else {"response": {"vars": {name: "note"}}}
        url = f"{origin}/{effect}/{{{{args.behaviour}}}}"
        return tool(name, url, effect, parameters, timeout=TIMEOUT_SECONDS, **settings)

    return [named(name) for name in TOOLS]


@dataclass
class Action:
    """One thing that the caller wants done, however often it is asked for."""

    call_id: str
    name: str
    behaviour: str
    note: str
    scene: str
    answers: list[str] = field(default_factory=list)


class Callers:
    def __init__(self, client: aiohttp.ClientSession) -> None:
        self._client, self._random, self._ids = client, random.Random(7), itertools.count()
        self.calls = 0
        self.writes: list[Action] = []
        self.answers: Counter[str] = Counter()
        self.slowest = 0.0
        # By kind, so that a flood of one hides no other.
        self.faults: defaultdict[str, list[str]] = defaultdict(list)

    async def play_call(self) -> None:
        self.calls += 1
        call_id = f"call-{next(self._ids)}"
        try:
            if self._random.random() < 0.7:
                await self._post("/v1/calls", {"call_id": call_id, "vars": {"customer": call_id}})
            await self._play(self._action(call_id, "plain"))
            for _ in range(self._random.randint(1, 5)):
                await self._play(self._action(call_id, self._pick(SCENES)))
            # The other calls are left open, as by a pipeline that died.
            if self._random.random() < 0.8:
                last = self._dispatch(self._action(call_id, "hung up"), "last")
                await asyncio.gather(last, self._soon(f"/v1/calls/{call_id}/end", {}))
        except (aiohttp.ClientError, TimeoutError, RuntimeError) as error:
            self.faults["failed requests"].append(f"{call_id}: {error!r}")

    def judge_writes(self, done: Mapping[str, int]) -> None:
        """Compares what the gateway said with what the endpoint counted."""
        for action in self.writes:
            times, outcomes = done.get(action.note, 0), {answer.split(",")[0] for answer in action.answers}
            if times > 1 or ("ok" in outcomes and times == 0) or (outcomes == {"failed"} and times == 1):
                self.faults["writes repeated or misreported"].append(f"done {times} times: {action}")

    def _pick(self, weights: Mapping[str, int]) -> str:
        return self._random.choices(list(weights), list(weights.values()))[0]

    def _action(self, call_id: str, scene: str) -> Action:
        action = Action(call_id, self._pick(TOOLS), self._pick(BEHAVIOURS), f"note-{next(self._ids)}.", scene)
        if action.name.endswith("write"):
            self.writes.append(action)
        return action

    async def _play(self, action: Action) -> None:
        """Asks again only where the repeat rules promise that a write is not sent again."""
        first, second = f"{action.note}1", f"{action.note}2"
        match action.scene:
            case "plain":
                answer = await self._dispatch(action, first)
                if answer.startswith("unknown") or "once" in action.name:
                    await self._dispatch(action, second)
            case "retried":
                await self._dispatch(action, first)
                await self._dispatch(action, first)
            case "retried meanwhile":
                await asyncio.gather(self._dispatch(action, first), self._dispatch(action, first))
            case "cancelled":
                cancel = self._soon(f"/v1/calls/{action.call_id}/cancel", {"tool_call_id": first})
                await asyncio.gather(self._dispatch(action, first), cancel)
                await self._dispatch(action, second)
            case "disconnected":
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._dispatch(action, first), self._moment())
                await self._dispatch(action, first)

    def _moment(self) -> float:
        """Often short enough to race with a prompt answer."""
        return self._random.uniform(0, self._random.choice([0.003, 0.3]))

    async def _soon(self, path: str, body: Json) -> None:
        await asyncio.sleep(self._moment())
        await self._post(path, body)

    async def _post(self, path: str, body: Json) -> None:
        async with self._client.post(path, json=body) as reply:
            require(reply.ok, f"{path}: {reply.status} {await reply.text()}")

    async def _dispatch(self, action: Action, tool_call_id: str) -> str:
        arguments = {"behaviour": action.behaviour, "note": action.note}
        body = {"name": action.name, "call_id": action.call_id, "tool_call_id": tool_call_id, "arguments": arguments}
        start = time.monotonic()
        async with self._client.post("/v1/dispatch", json=body) as reply:
            result = await reply.json()
        seconds = time.monotonic() - start
        if reply.status == 409 and action.scene == "hung up":
            answer = "failed, the call had ended"
        else:
            require(reply.status == 200, f"{action}: {reply.status} {result}")
            answer = result["outcome"] + (f", {result['error']['code']}" if "error" in result else "")
            if not _is_plausible(action, answer, result["content"]):
                self.faults["unexpected answers"].append(f"{answer}: {action}")
            answer += ", replayed" * result["replayed"]
        if seconds > TIMEOUT_SECONDS + MARGIN_SECONDS:
            inside = result.get("duration_ms")
            self.faults["late answers"].append(f"{answer} after {seconds:.2f} s ({inside} ms inside): {action}")
        self.slowest = max(self.slowest, seconds)
        self.answers[answer] += 1
        action.answers.append(answer)
        return answer


def _is_plausible(action: Action, answer: str, content: str) -> bool:
    if answer == "ok":
        return action.behaviour not in BROKEN and action.note in content
    if action.behaviour not in HEALTHY or answer in ("failed, held", "failed, circuit_open"):
        return True
    return answer.endswith("cancelled") and action.scene in ("cancelled", "disconnected", "hung up")
