"""Async client for the sidecall gateway. The adapters are `sidecall.pipecat` and `sidecall.livekit`."""

from sidecall._call import Call
from sidecall._client import Client
from sidecall._types import CallDetails, DispatchError, Outcome, Provider, Result, SidecallError, Tool

__all__ = ["Call", "CallDetails", "Client", "DispatchError", "Outcome", "Provider", "Result", "SidecallError", "Tool"]
