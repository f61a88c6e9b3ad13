import asyncio
import json
import os
import sys
from pathlib import Path

import pytest

import sidecall
from support import CALLER, KEY, Gateway, Model, Proxy, Restaurant, soon


def only_loopback(event, arguments):
    """Fails a framework's download or telemetry before it leaves the machine."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        pytest.fail(f"the tests must stay on loopback, but something asked for {host!r}")


def pytest_configure():
    sys.addaudithook(only_loopback)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or (name.startswith("SIDECALL_") and name != "SIDECALL_BIN"):
            del os.environ[name]


@pytest.fixture
async def restaurant():
    async with Restaurant() as served:
        yield served


@pytest.fixture
async def model():
    async with Model() as served:
        yield served


@pytest.fixture
async def gateway(restaurant, tmp_path, monkeypatch):
    """The real binary. `SIDECALL_URL` and `SIDECALL_API_KEY` lead to it."""
    binary = os.environ.get("SIDECALL_BIN") or pytest.fail("set SIDECALL_BIN to the sidecall binary")
    monkeypatch.setenv("SIDECALL_API_KEY", KEY)
    process = await asyncio.create_subprocess_exec(
        *(binary, "serve", "--listen", "127.0.0.1:0", "--allow", "127.0.0.1"),
        *("--config", Path(__file__).with_name("tools.yaml"), "--data-dir", tmp_path / "data"),
        env=os.environ | {"ENDPOINT_URL": restaurant.url},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        url = f"http://{await soon(listening_address(process.stdout))}"
        monkeypatch.setenv("SIDECALL_URL", url)
        yield Gateway(url)
    finally:
        if process.returncode is None:
            process.kill()
        print((await process.communicate())[0].decode())


async def listening_address(log):
    lines = []
    async for line in log:
        lines.append(line.decode())
        if b'"listening"' in line:
            return json.loads(line)["address"]
    pytest.fail(f"the gateway did not start:\n{''.join(lines)}")


@pytest.fixture
async def proxy(gateway, monkeypatch):
    """With this, `SIDECALL_URL` leads through the proxy."""
    async with Proxy(gateway.url) as served:
        monkeypatch.setenv("SIDECALL_URL", served.url)
        yield served


@pytest.fixture
async def call(proxy):
    """Its client retries for as long as a test can take."""
    async with sidecall.Client(retry_for=60) as client, client.call(from_number=CALLER) as call:
        yield call


@pytest.fixture
async def hasty_call(proxy):
    """Its client never retries."""
    async with sidecall.Client(retry_for=0) as client, client.call() as call:
        yield call
