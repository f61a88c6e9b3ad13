"""A throwaway PostgreSQL server that waits for the disk, as a real one does."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .lab import environment_with, require

SCRIPT = Path(__file__).parents[2] / "scripts" / "with-postgres"


class Postgres:
    def __init__(self, url: str) -> None:
        self.url = url
        self._pid = Path(self.ask("SHOW data_directory"), "postmaster.pid").read_text().split()[0]
        require(self.ask("SHOW fsync") == "on", "PostgreSQL does not wait for the disk")

    def ask(self, query: str) -> str:
        return subprocess.check_output(["psql", "-XAtc", query, self.url], text=True).strip()

    def stored_bytes(self) -> int:
        return int(self.ask("SELECT pg_database_size(current_database())"))

    def log_bytes(self) -> int:
        return int(self.ask("SELECT pg_current_wal_lsn() - '0/0'"))

    def cpu_seconds(self) -> float:
        """Of all its processes, living or not."""
        ticks = 0
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(FileNotFoundError, ProcessLookupError):
                # See proc_pid_stat(5): the parent, and the times of the process and of its dead children.
                fields = path.read_text().rpartition(")")[2].split()
                if self._pid in (path.parent.name, fields[1]):
                    ticks += sum(map(int, fields[11:15]))
        return ticks / os.sysconf("SC_CLK_TCK")


@contextmanager
def running() -> Iterator[Postgres]:
    """It shares the caller's core, and stops when the script's input is closed."""
    command = [str(SCRIPT), "sh", "-c", 'echo "$SIDECALL_TEST_DATABASE"; cat']
    environment = environment_with({"POSTGRES_FSYNC": "on"})
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as script:
        url = script.stdout.readline().strip() if script.stdout else ""
        require(url, "PostgreSQL did not start")
        yield Postgres(url)
