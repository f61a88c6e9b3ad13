"""A real sidecall, a scripted endpoint and Chromium. A script error or a breach of the page's policy fails any test."""

import os
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from support import OPERATOR_KEY, PATIENCE, Endpoint, Server, press, wait_until

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
REPORT_VIOLATIONS = """
document.addEventListener("securitypolicyviolation", (event) =>
  console.error(`policy violation: ${event.violatedDirective} ${event.blockedURI}`));
"""

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def launch(tmp_path):
    """Runs `sidecall ARGUMENTS --listen ...` until the test ends."""
    binary = os.path.abspath(os.environ["SIDECALL_BIN"])
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SIDECALL_")}
    environment["SIDECALL_API_KEY"] = OPERATOR_KEY

    def start(*arguments):
        with socket.create_server(("127.0.0.1", 0)) as free:
            server = Server(free.getsockname()[1])
        command = [binary, *arguments, "--listen", f"127.0.0.1:{server.port}"]
        process = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
        running.enter_context(process)
        running.callback(process.kill)
        server.output = process.stdout
        wait_until(server.is_listening)
        return server

    with ExitStack() as running:
        yield start


@pytest.fixture
def server(launch):
    return launch("serve", "--allow", "127.0.0.1")


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens an address in a new browser profile, and signs in with `key`."""
    faults, contexts = [], []

    def note(message):
        # The browser also logs each page that comes with a 4xx status, as a refused form does.
        if message.type == "error" and "responded with a status of 4" not in message.text:
            faults.append(message.text)

    def open_page(url, key=OPERATOR_KEY, **options):
        contexts.append(context := browser.new_context(base_url=url, **options))
        context.add_init_script(REPORT_VIOLATIONS)
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(url)
        if key:
            page.get_by_label("API key").fill(key)
            press(page, "Sign in")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(visit, server):
    return visit(server.url)
