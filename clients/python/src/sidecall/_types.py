"""What goes to the gateway and what comes back. Fields that a newer gateway adds are ignored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypedDict

Outcome = Literal["ok", "failed", "unknown", "pending"]
Provider = Literal["openai-chat", "openai-responses", "openai-realtime", "anthropic", "gemini"]


class SidecallError(Exception):
    """The gateway refused a request or could not be reached. `status` is None if there was no HTTP answer."""

    def __init__(self, code: str, message: str, status: int | None = None) -> None:
        super().__init__(code, message, status)
        self.code = code
        self.message = message
        self.status = status

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @property
    def is_refusal(self) -> bool:
        """Whether the request was turned down, and so had no effect."""
        return self.status is not None and 400 <= self.status < 500


class CallDetails(TypedDict, total=False):
    """The body of `POST /v1/calls`."""

    call_id: str | int | None
    agent: str | None
    channel: Literal["phone", "web"]
    direction: Literal["inbound", "outbound"]
    from_number: str | None
    to_number: str | None
    origin_domain: str | None
    jurisdiction: str | None
    vars: Mapping[str, Any]
    metadata: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Tool:
    """A tool as the model sees it. `longest` is how many seconds the gateway may take to answer for it."""

    name: str
    description: str
    parameters: dict[str, Any]
    effect: Literal["read", "write", "idempotent"]
    longest: float
    has_speech: bool

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        longest = data.get("total_timeout", data["timeout"])
        return cls(data["name"], data["description"], data["parameters"], data["effect"], longest, bool(data["speech"]))


@dataclass(frozen=True, slots=True)
class DispatchError:
    """Why a dispatch is not `ok`, for the developer."""

    code: str
    message: str = ""


@dataclass(frozen=True, slots=True)
class Result:
    """The end of a dispatch. Hand `content` to the model, whatever the outcome.

    `dispatch_id` is None if the client wrote the result because the gateway gave none.
    """

    tool_call_id: str
    name: str
    outcome: Outcome
    content: str
    error: DispatchError | None = None
    dispatch_id: str | None = None
    vars: dict[str, Any] = field(default_factory=dict)
    status: int | None = None
    attempts: int = 0
    replayed: bool = False
    truncated: bool = False
    warnings: list[str] = field(default_factory=list)
    duration_ms: float = 0.0

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        fields = {name: data[name] for name in cls.__dataclass_fields__ if name in data}
        if error := fields.get("error"):
            fields["error"] = DispatchError(error["code"], error.get("message", ""))
        return cls(**fields)
