"""What the model is told when the gateway gives no result that can be trusted."""

import json

from sidecall._types import DispatchError, Outcome, Result

_NOT_DONE = "The system that runs tools could not take the request, so it did not go through."
_NOT_CHECKED = (
    "The system that runs tools is unavailable. This request was not sent, and whether an earlier one went through "
    "could not be checked."
)
_UNKNOWN = (
    "The system that runs tools did not confirm the request. The action may or may not have gone through. "
    "Do not tell the caller that it succeeded or that it failed. Check its status before trying again."
)

# The gateway can give these without having looked up the tool-call id, so they say nothing about an earlier try.
_UNCHECKED_CODES = frozenset({"unavailable", "rate_limited"})


def ignores_earlier_tries(error: DispatchError) -> bool:
    return error.code in _UNCHECKED_CODES


def failed(tool_call_id: str, name: str, error: DispatchError, *, repeats_unknown: bool) -> Result:
    """`repeats_unknown`: the action may be the repeat of one whose result the model never got."""
    return _result(tool_call_id, name, "failed", _NOT_CHECKED if repeats_unknown else _NOT_DONE, error)


def unknown(tool_call_id: str, name: str, error: DispatchError) -> Result:
    return _result(tool_call_id, name, "unknown", _UNKNOWN, error)


def _result(tool_call_id: str, name: str, outcome: Outcome, sentence: str, error: DispatchError) -> Result:
    return Result(tool_call_id, name, outcome, json.dumps({"error": sentence}), error)
