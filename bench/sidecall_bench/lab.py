"""A scratch folder and the processes started in it. The gateway gets one core, and everything else the other."""

import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

GATEWAY_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
START_SECONDS = 120


@dataclass
class Process:
    """A server that listens on `port`."""

    child: subprocess.Popen[bytes]
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, living or not."""
        # The clock that clock_getcpuclockid(3) gives for a process.
        return time.clock_gettime(~self.child.pid << 3 | 2)

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.child.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def stop(self) -> None:
        self.child.terminate()
        try:
            self.child.wait(20)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()


class Lab:
    def __init__(self, seconds: int, rounds: int, only: str) -> None:
        self.seconds, self.rounds, self._only = seconds, rounds, re.compile(only)
        self._scratch = tempfile.TemporaryDirectory(prefix="sidecall-bench-")
        self._processes: list[Process] = []
        self.folder = Path(self._scratch.name)

    def __enter__(self) -> Self:
        os.sched_setaffinity(0, {LOAD_CORE})
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._processes):
            process.stop()
        self._scratch.cleanup()

    def wants(self, row: str) -> bool:
        return self._only.search(row) is not None

    def start(
        self, command: Sequence[str | Path], port: int, core: int, environment: Mapping[str, str] | None = None
    ) -> Process:
        """Starts a server on one core, and waits until it listens."""
        log = self.folder / f"{port}.log"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SIDECALL_")}
        with log.open("ab") as output:
            child = subprocess.Popen(
                ["taskset", "-c", str(core), *command],
                cwd=self.folder,
                env={**inherited, **(environment or {})},
                stdout=output,
                stderr=output,
            )
        self._processes.append(process := Process(child, port))
        deadline = time.monotonic() + START_SECONDS
        while not is_listening(port):
            if child.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.005)
        return process


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
