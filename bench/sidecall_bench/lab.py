"""A scratch folder and the processes started in it. The gateway gets one core, and everything else the other."""

import os
import re
import resource
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

GATEWAY_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]
PATIENCE_SECONDS = 120


@dataclass
class Options:
    seconds: int
    rounds: int
    only: str
    scale: float
    minutes: float


@dataclass
class Process:
    """A server that listens on `port`."""

    child: subprocess.Popen[bytes]
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.child.pid)

    def resident_bytes(self) -> int:
        return self._memory("VmRSS")

    def peak_bytes(self) -> int:
        return self._memory("VmHWM")

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.child.pid}/fd"))

    def _memory(self, figure: str) -> int:
        return int(Path(f"/proc/{self.child.pid}/status").read_text().split(f"{figure}:")[1].split()[0]) * 1024

    def stop(self) -> None:
        self.child.terminate()
        try:
            self.child.wait(20)
        except subprocess.TimeoutExpired:
            self.child.kill()
            self.child.wait()


class Lab:
    def __init__(self, options: Options) -> None:
        self.seconds, self.rounds, self.minutes = options.seconds, options.rounds, options.minutes
        # For suites with many rows.
        self.short_seconds = (options.seconds + 1) // 2
        self._only, self._scale = re.compile(options.only), options.scale
        self._scratch = tempfile.TemporaryDirectory(prefix="sidecall-bench-")
        self._processes: list[Process] = []
        self.folder = Path(self._scratch.name)

    def __enter__(self) -> Self:
        os.sched_setaffinity(0, {LOAD_CORE})
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._processes):
            process.stop()
        self._scratch.cleanup()

    def wants(self, row: str) -> bool:
        return self._only.search(row) is not None

    def scaled(self, full_size: int) -> int:
        return max(1, round(full_size * self._scale))

    def start_module(self, module: str, core: int, *arguments: str | Path) -> Process:
        """Starts a server of this package. Its first argument is its port."""
        port = free_port()
        return self.start([sys.executable, "-m", f"{__package__}.{module}", str(port), *arguments], port, core)

    def start(
        self, command: Sequence[str | Path], port: int, core: int, environment: Mapping[str, str] | None = None
    ) -> Process:
        """Starts a server on one core, and waits until it listens."""
        log = self.folder / f"{port}.log"
        with log.open("ab") as output:
            child = subprocess.Popen(
                ["taskset", "-c", str(core), *command],
                cwd=self.folder,
                env=environment_with(environment or {}),
                stdout=output,
                stderr=output,
            )
        self._processes.append(process := Process(child, port))
        wait_until(f"{command[0]} to start", lambda: is_listening(port) or child.poll() is not None)
        require(child.poll() is None, f"{command[0]} did not start:\n{log.read_text()}")
        return process


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise RuntimeError(otherwise)


def wait_until(
    what: str, condition: Callable[[], object], every: float = 0.005, patience: int = PATIENCE_SECONDS
) -> float:
    """Gives the seconds that it took."""
    start = time.perf_counter()
    while not condition():
        require(time.perf_counter() - start < patience, f"gave up waiting for {what}")
        time.sleep(every)
    return time.perf_counter() - start


def environment_with(settings: Mapping[str, str]) -> dict[str, str]:
    """Leaves out the user's own sidecall settings, which could name a real server or database."""
    return {name: value for name, value in os.environ.items() if not name.startswith("SIDECALL_")} | dict(settings)


def cpu_seconds(pid: int) -> float:
    """User and system time of all the process's threads, living or not."""
    # The clock that clock_getcpuclockid(3) gives.
    return time.clock_gettime(~pid << 3 | 2)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
