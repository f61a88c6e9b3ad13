"""A dispatcher as one would write it by hand: it validates and signs, and records nothing."""

import datetime
import hashlib
import hmac
import json
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

import aiohttp
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel, Field

PORT, ENDPOINT = int(sys.argv[1]), sys.argv[2]
SECRET = b"the-secret"


class Arguments(BaseModel):
    date: datetime.date
    guests: int = Field(ge=1)
    area: Literal["garden", "bar", "hall"] | None = None
    note: str | None = None


class ToolCall(BaseModel):
    name: Literal["small", "large"]
    call_id: str
    tool_call_id: str
    arguments: Arguments


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with aiohttp.ClientSession(ENDPOINT) as app.state.session:
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/v1/dispatch")
async def dispatch(call: ToolCall) -> dict[str, str]:
    body = json.dumps(call.arguments.model_dump(mode="json"), sort_keys=True, separators=(",", ":")).encode()
    now, path = int(time.time()), f"/{call.name}"
    signature = hmac.new(SECRET, f"{now}\nPOST\n{path}\n".encode() + body, hashlib.sha256).hexdigest()
    headers = {
        "Content-Type": "application/json",
        "X-ThunderPhone-Signature-V2": f"t={now},v1={signature}",
        "X-ThunderPhone-Signature": hmac.new(SECRET, body, hashlib.sha256).hexdigest(),
        "X-ThunderPhone-Call-ID": call.call_id,
    }
    async with app.state.session.post(path, data=body, headers=headers) as answer:
        return {"tool_call_id": call.tool_call_id, "content": await answer.text()}


uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
