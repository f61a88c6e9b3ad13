"""Starts a call, and runs one tool in it.

Usage: python run_call.py TOOL ['JSON ARGUMENTS'], with SIDECALL_API_KEY set.
"""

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
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
