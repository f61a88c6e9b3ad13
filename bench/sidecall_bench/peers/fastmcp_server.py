"""FastMCP with tools that call the endpoint, in its fastest mode: stateless, with plain JSON answers."""

import sys
from functools import cache

import aiohttp
from fastmcp import FastMCP

PORT, ENDPOINT = int(sys.argv[1]), sys.argv[2]

server = FastMCP("peer")


@cache
def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(ENDPOINT)


def add_tool(name: str) -> None:
    @server.tool(name=name, output_schema=None)
    async def call(date: str, guests: int, area: str = "", note: str = "") -> str:
        async with session().post(
            f"/{name}", json={"date": date, "guests": guests, "area": area, "note": note}
        ) as answer:
            return await answer.text()


add_tool("small")
add_tool("large")
server.run(
    "http", show_banner=False, host="127.0.0.1", port=PORT, stateless_http=True, json_response=True, log_level="warning"
)
