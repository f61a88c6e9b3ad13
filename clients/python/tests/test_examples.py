"""The script example, and that the manual shows the examples as they are."""

import asyncio
import os
import re
import subprocess
import sys

import pytest

from support import ROOT, soon

EXAMPLES = ROOT / "examples/python"


async def test_the_script_runs_a_call(gateway, restaurant):
    """`check-wheel` runs this with a Python that has only the wheel."""
    installed = os.environ.get("INSTALLED_PYTHON")
    source = "" if installed else str(ROOT / "clients/python/src")
    restaurant.hold("/bookings")
    process = await asyncio.create_subprocess_exec(
        *(installed or sys.executable, "-u", EXAMPLES / "run_call.py", "book_table", '{"time": "19:00"}'),
        env=os.environ | {"PYTHONPATH": source},
        stdout=asyncio.subprocess.PIPE,
    )
    assert await soon(process.stdout.readline()) == b"agent: One moment.\n"
    restaurant.release("/bookings")
    assert await soon(process.communicate()) == (b'ok: {"id":"B-1"}\n', None)
    assert (process.returncode, len(restaurant.bookings)) == (0, 1)


def test_the_script_explains_itself_without_arguments():
    source = {"PYTHONPATH": str(ROOT / "clients/python/src")}
    done = subprocess.run([sys.executable, EXAMPLES / "run_call.py"], env=os.environ | source, capture_output=True)
    assert done.returncode == 1
    assert b"Usage:" in done.stderr


@pytest.mark.parametrize(
    ("page", "example"),
    [
        ("docs/python.md", "run_call.py"),
        ("clients/python/README.md", "run_call.py"),
        ("docs/pipecat.md", "pipecat_bot.py"),
        ("docs/livekit.md", "livekit_agent.py"),
        ("docs/realtime.md", "realtime_http.py"),
    ],
)
def test_a_page_shows_only_its_examples_code(page, example):
    def lines(text):
        return {line.strip() for line in text.splitlines()}

    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    assert lines("".join(blocks)) <= lines((EXAMPLES / example).read_text(encoding="utf-8"))
