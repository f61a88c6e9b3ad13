"""Requests at a fixed rate. Each is timed from when it was due, so that a stall counts for all whom it kept waiting."""

import random
import select
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from httptools import HttpResponseParser

from .lab import PATIENCE_SECONDS, require
from .load import Load
from .report import Table, duration

CONNECTIONS = 64
PERCENTILES = {"Median": 0.5, "90%": 0.9, "99%": 0.99, "Worst": 1.0}
# Opened early, because select(2) takes only low file numbers and a suite may hold thousands of sockets.
EVENTS = select.epoll()


class Connection:
    def __init__(self, load: Load) -> None:
        self.socket = socket.create_connection(("127.0.0.1", load.server.port))
        self._wanted, self._parser = load.wanted, HttpResponseParser(self)
        self._body, self._is_complete = b"", False

    def fileno(self) -> int:
        return self.socket.fileno()

    def on_body(self, piece: bytes) -> None:
        self._body += piece

    def on_message_complete(self) -> None:
        self._is_complete = True

    def receive(self) -> bool:
        """Reads what has come. Gives whether that completed an answer, which must be the right one."""
        require(data := self.socket.recv(1 << 16), "the server closed a connection")
        self._parser.feed_data(data)
        if not self._is_complete:
            return False
        text, self._body, self._is_complete = self._body.decode(), b"", False
        require(all(wanted in text for wanted in self._wanted), f"a wrong answer: {text[:400]}")
        return True


def latencies(load: Load, rate: int, is_over: Callable[[float], bool]) -> list[float]:
    """`is_over` is asked with the seconds that have passed."""
    request, prefix = load.request(), random.getrandbits(32)
    took: list[float] = []
    with ExitStack() as stack:
        idle = [Connection(load) for _ in range(CONNECTIONS)]
        for connection in idle:
            stack.enter_context(connection.socket)
            EVENTS.register(connection, select.EPOLLIN)
        by_number = {connection.fileno(): connection for connection in idle}
        busy: dict[Connection, float] = {}
        sent, start = 0, time.perf_counter()
        while (is_sending := not is_over(sent / rate)) or busy:
            due = start + sent / rate
            # Unlike an event loop, select(2) wakes to the microsecond.
            pause = max(0, due - time.perf_counter()) if is_sending and idle else PATIENCE_SECONDS
            select.select([EVENTS], [], [], pause)
            readable = [by_number[number] for number, _ in EVENTS.poll(0)]
            require(readable or pause < PATIENCE_SECONDS, "the server stopped answering")
            for connection in readable:
                if connection.receive():
                    took.append(time.perf_counter() - busy.pop(connection))
                    idle.append(connection)
            if is_sending and idle and time.perf_counter() >= due:
                text = request.replace("<n>", f"{sent:010}").replace("<call>", f"{prefix:08x}{sent // 4:08x}")
                busy[connection := idle.pop()] = due
                connection.socket.sendall(text.encode())
                sent += 1
    return took


def table(title: str, rate: int) -> Table:
    return Table(f"{title}, at {rate:,} requests a second", ["", *PERCENTILES])


def percentiles(took: Sequence[float]) -> list[str]:
    ordered = sorted(took)
    return [duration(ordered[round(share * (len(ordered) - 1))]) for share in PERCENTILES.values()]
