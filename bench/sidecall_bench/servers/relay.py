"""A TCP relay that stands for distance. Further arguments: the port behind it, and the round trip in seconds."""

import asyncio
import sys
import time
from contextlib import suppress

PORT, BEHIND, ROUND_TRIP = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])


async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter, not_before: float) -> None:
    """Delivers each piece, and the end, half a round trip after it could be sent."""
    underway: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while True:
            due, piece = await underway.get()
            await asyncio.sleep(due - time.monotonic())
            if not piece:
                return sink.close()
            sink.write(piece)

    def post(piece: bytes) -> None:
        underway.put_nowait((max(time.monotonic(), not_before) + ROUND_TRIP / 2, piece))

    delivering = asyncio.create_task(deliver())
    with suppress(ConnectionError):
        while piece := await source.read(1 << 16):
            post(piece)
    post(b"")
    await delivering


async def relay(from_near: asyncio.StreamReader, to_near: asyncio.StreamWriter) -> None:
    # The kernel has answered TCP's handshake at once, so its round trip is added to the first bytes.
    established = time.monotonic() + ROUND_TRIP
    from_far, to_far = await asyncio.open_connection("127.0.0.1", BEHIND)
    await asyncio.gather(carry(from_near, to_far, established), carry(from_far, to_near, established))


async def serve() -> None:
    await (await asyncio.start_server(relay, "127.0.0.1", PORT)).serve_forever()


asyncio.run(serve())
