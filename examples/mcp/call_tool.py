"""Starts a call, and runs one tool in it over MCP, as a model's client would.

Usage: python call_tool.py TOOL 'JSON ARGUMENTS', with SIDECALL_URL and SIDECALL_API_KEY set.
"""

import asyncio
import json
import os
import sys
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

URL = os.environ.get("SIDECALL_URL", "http://127.0.0.1:8640")


def bearer(key: str) -> httpx2.AsyncClient:
    # sidecall answers by the tool's own timeout, so the client sets none for reading.
    timeout = httpx2.Timeout(5, read=None)
    return httpx2.AsyncClient(base_url=URL, headers={"Authorization": f"Bearer {key}"}, timeout=timeout)


async def speak(progress: float, total: float | None, message: str | None) -> None:
    print("say:", message)


async def converse(token: str, tool: str, arguments: dict[str, Any]) -> None:
    """The model's side. The token works for this one call."""
    async with bearer(token) as http, Client(streamable_http_client(f"{URL}/mcp", http_client=http)) as client:
        print("tools:", *(offered.name for offered in (await client.list_tools()).tools))
        result = await client.call_tool(tool, arguments, progress_callback=speak)
        print("result:", *(part.text for part in result.content if isinstance(part, TextContent)))


async def main(tool: str, arguments: str) -> None:
    """Your server's side. It keeps the key, and sets what the model must not."""
    async with bearer(os.environ["SIDECALL_API_KEY"]) as api:
        call = (await api.post("/v1/calls", json={"from_number": "+15550100"})).raise_for_status().json()
        try:
            await converse(call["token"], tool, json.loads(arguments))
        finally:
            await api.post(f"/v1/calls/{call['call_id']}/end")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
