"""One call with one tool call: `python run_call.py find_tables '{"day": "friday", "guests": 2}'`."""

import asyncio
import sys

import sidecall


async def say(text: str) -> None:
    print(f"agent: {text}")


async def main(name: str, arguments: str = "{}") -> None:
    async with sidecall.Client() as client, client.call(from_number="+15555550100") as call:
        result = await call.dispatch(name, arguments, on_speech=say)
        print(f"{result.outcome}: {result.content}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
