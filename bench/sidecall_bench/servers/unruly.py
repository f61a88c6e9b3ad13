"""An endpoint that behaves as the request's path says, and counts each action by its `note` argument.

Further arguments: a port for HTTPS, a certificate and its key.
"""

import asyncio
import gzip
import random
import socket
import ssl
import struct
import sys
from collections import Counter

import uvloop
from aiohttp import web

from ..answers import MARK, answer

LATE_SECONDS = 3
LARGE = answer(4_000)
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
JUNK = [
    bytes(range(256)) * 8,
    HEAD + b'Content-Length: 500\r\n\r\n{"cut":',
    HEAD + b"Transfer-Encoding: chunked\r\n\r\nnot a size\r\n",
    HEAD + b"Content-Encoding: gzip\r\nContent-Length: 8\r\n\r\nnot gzip",
    HEAD + b"X-Endless: " + b"x" * 200_000,
]

actions: Counter[str] = Counter()
held: list[asyncio.Event] = []
routes = web.RouteTableDef()


@routes.post("/{effect}/{behaviour}")
async def behave(request: web.Request) -> web.StreamResponse:
    note, behaviour = (await request.json())["note"], request.match_info["behaviour"]
    if behaviour == "refuse":
        return web.json_response({"problem": "taken"}, status=random.choice([409, 429]))
    if request.match_info["effect"] == "write":
        actions[note] += 1
    match behaviour:
        case "slow":
            await asyncio.sleep(random.uniform(0.05, 0.5))
        case "late":
            await asyncio.sleep(LATE_SECONDS)
        case "hang":
            held.append(release := asyncio.Event())
            try:
                await release.wait()
            finally:
                held.remove(release)
        case "large":
            return web.Response(text=f'{{"note":"{note}",{LARGE[1:]}')
        case "crash":
            return web.Response(text="<h1>Oops</h1>", status=random.choice([500, 503]))
        case "drip":
            await (stream := web.StreamResponse()).prepare(request)
            while True:
                await stream.write(b" ")
                await asyncio.sleep(0.5)
        case "reset" if request.transport:
            no_linger = struct.pack("ii", 1, 0)
            request.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
            request.transport.abort()
        case "junk" if request.transport:
            request.transport.write(random.choice(JUNK))
            request.transport.close()
    return web.json_response({"note": note, "table": MARK})


@routes.post("/gzip-of/{size:[0-9]+}/bytes")
async def compressed(request: web.Request) -> web.Response:
    size, piece = int(request.match_info["size"]), 1 << 20
    # A gzip stream may have many members, which spares compressing all of it.
    body = gzip.compress(b"x" * piece) * (size // piece) + gzip.compress(b"x" * (size % piece))
    return web.Response(body=body, headers={"Content-Encoding": "gzip"})


@routes.get("/actions")
async def count_actions(_: web.Request) -> web.Response:
    return web.json_response(actions)


@routes.get("/held")
async def count_held(_: web.Request) -> web.Response:
    return web.json_response(len(held))


@routes.post("/release")
async def release_all(_: web.Request) -> web.Response:
    for release in held:
        release.set()
    return web.Response()


async def serve(port: str, secure_port: str, certificate: str, key: str) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    app = web.Application(client_max_size=4 << 20)
    app.add_routes(routes)
    await (runner := web.AppRunner(app, handler_cancellation=True, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", int(secure_port), ssl_context=tls, backlog=4096).start()
    await web.TCPSite(runner, "127.0.0.1", int(port), backlog=4096).start()
    await asyncio.Event().wait()


uvloop.run(serve(*sys.argv[1:]))
