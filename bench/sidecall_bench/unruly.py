"""Starts and controls the endpoint of `servers.unruly`."""

import asyncio
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from .answers import MARK
from .api import KEY, Api, session
from .gateway import arguments
from .lab import LOAD_CORE, Lab, Process, free_port, require, wait_until
from .nginx import make_certificate

# Dispatches that are to hang are sent this many at a time, so that no listening queue overflows.
WAVE = 250


@dataclass
class Unruly:
    server: Process
    secure_url: str
    ca_file: Path

    def actions(self) -> dict[str, int]:
        return dict(Api(self.server).ok("GET", "/actions").json())

    def held(self) -> int:
        return int(Api(self.server).ok("GET", "/held").json())

    @contextmanager
    def holding(self, gateway: Process, name: str, count: int, key: str = KEY, note: str = "") -> Iterator[None]:
        """Keeps `count` dispatches of a hanging tool waiting, each in a call of its own. Then all must succeed."""
        all_held = threading.Event()

        async def dispatch(client: aiohttp.ClientSession) -> None:
            body = {"name": name, "call_id": uuid.uuid4().hex, "tool_call_id": "call_1", "arguments": arguments(note)}
            async with client.post("/v1/dispatch", json=body) as answer:
                text = await answer.text()
            require(all_held.is_set() and '"outcome":"ok"' in text and MARK in text, f"{name}: {text}")

        async def dispatch_all() -> None:
            async with session(gateway, key) as client, asyncio.TaskGroup() as group:
                for n in range(1, count + 1):
                    group.create_task(dispatch(client))
                    while (n % WAVE == 0 or n == count) and self.held() < n:
                        await asyncio.sleep(0.02)
                all_held.set()

        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(asyncio.run, dispatch_all())
            try:
                wait_until(f"{count} dispatches to hang", lambda: all_held.is_set() or sending.done(), every=0.02)
                if sending.done():
                    sending.result()
                yield
            finally:
                Api(self.server).ok("POST", "/release")
            sending.result()


def start(lab: Lab) -> Unruly:
    port, (ca_file, certificate, key) = free_port(), make_certificate(lab.folder)
    server = lab.start_module("servers.unruly", LOAD_CORE, str(port), certificate, key)
    return Unruly(server, f"https://localhost:{port}", ca_file)
