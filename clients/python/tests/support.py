"""The scripted servers around the real gateway. Tests wait for events, never for a length of time."""

import asyncio
import json
from collections import defaultdict, deque
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp
from aiohttp import web

KEY = "operator-key-for-the-python-tests"
CALLER = "+15555550100"
ROOT = Path(__file__).parents[3]
PATIENCE = 60


async def until(check):
    async with asyncio.timeout(PATIENCE):
        while not (value := check()):
            await asyncio.sleep(0.005)
    return value


async def soon(awaitable):
    return await asyncio.wait_for(awaitable, PATIENCE)


@asynccontextmanager
async def running(coroutine):
    """Runs it beside the test, which must make it finish."""
    task = asyncio.create_task(coroutine)
    try:
        yield task
        await soon(task)
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


class Served:
    """Serves `handle` on a loopback port."""

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self.handle, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self.stop()

    async def stop(self):
        if self._runner.server:
            await self._runner.cleanup()


class Restaurant(Served):
    """The business's endpoint. `hold` keeps a path's answers back until `release`."""

    def __init__(self):
        self.seen = defaultdict(list)
        self.bookings = self.seen["/bookings"]
        self.bodies = {}
        self._held = {}

    def hold(self, path):
        self._held[path] = asyncio.Event()

    def release(self, path):
        self._held.pop(path).set()

    async def handle(self, request):
        seen = self.seen[request.path]
        seen.append(await request.json() if request.method == "POST" else dict(request.query))
        body = {"id": f"B-{len(seen)}"} if request.path == "/bookings" else {"free": ["19:00"]}
        if held := self._held.get(request.path):
            await held.wait()
        return web.json_response(text=self.bodies.get(request.path, json.dumps(body)))


class Proxy(Served):
    """Stands before the gateway. `faults[route]` says what becomes of that route's next requests.

    A fault is "lose" (passed on; the connection closes in place of the answer), "cut" (the answer stops before its
    result), "stall" (no answer, ever), a status (not passed on), a response, or an event to wait for.
    """

    def __init__(self, gateway_url):
        self.faults = defaultdict(deque)
        self.requests = []
        self._gateway_url = gateway_url

    def sent(self, route):
        return [(headers, body) for name, headers, body in self.requests if name == route]

    async def handle(self, request):
        route, body = request.path.rsplit("/", 1)[1], await request.read()
        self.requests.append((route, request.headers, json.loads(body or "null")))
        fault = self.faults[route].popleft() if self.faults[route] else None
        match fault:
            case int():
                return web.Response(status=fault, text="<html>no</html>")
            case web.Response():
                return fault
            case asyncio.Event():
                await fault.wait()
            case "stall":
                await asyncio.Future()
        url = request.rel_url.raw_path_qs
        async with (
            aiohttp.ClientSession(self._gateway_url) as session,
            session.request(request.method, url, data=body, headers=request.headers) as answer,
        ):
            if fault == "lose":
                await answer.read()
                request.transport.close()
                return web.Response()
            response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                before, found, _ = chunk.partition(b"event: result")
                await response.write(before if fault == "cut" else chunk)
                if found and fault == "cut":
                    break
            return response


class Model(Served):
    """A chat-completions API whose every answer the test gives, once it has looked at the request."""

    def __init__(self):
        self._asked = asyncio.Queue()

    async def asked(self):
        return await soon(self._asked.get())

    async def handle(self, request):
        if request.method != "POST":
            return web.json_response({"object": "list", "data": []})
        prompt = Prompt(await request.json())
        self._asked.put_nowait(prompt)
        deltas, reason = await prompt.answer
        choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": reason}]
        chunk = {"id": f"chat-{id(prompt)}", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
        events = [json.dumps(chunk | {"choices": [choice | {"index": 0}]}) for choice in choices] + ["[DONE]"]
        return web.Response(text="".join(f"data: {event}\n\n" for event in events), content_type="text/event-stream")


class Prompt:
    def __init__(self, body):
        self.messages = body["messages"]
        self.tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools", [])}
        self.results = {m["tool_call_id"]: m["content"] for m in self.messages if m["role"] == "tool"}
        self.answer = asyncio.get_running_loop().create_future()

    def say(self, text):
        self.answer.set_result(([{"role": "assistant", "content": text}], "stop"))

    def call(self, **tool_calls):
        """Each keyword is a tool-call id, and its value the name and arguments."""
        calls = [
            {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for index, (id, (name, args)) in enumerate(tool_calls.items())
        ]
        self.answer.set_result(([{"tool_calls": [call]} for call in calls], "tool_calls"))


class Gateway:
    def __init__(self, url):
        self.url = url

    async def get(self, path):
        async with aiohttp.request("GET", self.url + path, headers={"Authorization": f"Bearer {KEY}"}) as response:
            assert response.status == 200, await response.text()
            return await response.json()

    async def calls(self):
        return (await self.get("/v1/calls"))["calls"]

    async def records(self):
        return (await self.get("/v1/dispatches"))["dispatches"]

    async def until(self, check):
        """Waits for a record that passes the check."""
        async with asyncio.timeout(PATIENCE):
            while not any(map(check, await self.records())):
                await asyncio.sleep(0.01)


BOOK = ("book_table", {"time": "19:00"})
BOOK_LATER = ("book_table", {"time": "20:00"})
FIND = ("find_tables", {"day": "friday"})


def is_already_done(content):
    answer = json.loads(content)
    return "note" in answer and answer["result"] == {"id": "B-1"}
