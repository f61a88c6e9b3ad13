"""A real sidecall (SIDECALL_BIN) in front of an endpoint on loopback."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

KEY = "operator-key-for-the-tests"


class Booking(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bookings.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.arrived.set()
        self.server.gate.wait()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"id":"B-7"}')

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    """It keeps `bookings`, sets `arrived`, and answers once `gate` is set."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Booking) as server:
        server.bookings, server.arrived, server.gate = [], threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.gate.set()
        server.shutdown()


def tool_file(url):
    parameters = {
        "type": "object",
        "properties": {"guests": {"$ref": "#/$defs/count"}, "caller": {"const": "{{call.from_number}}"}},
        "required": ["guests"],
        "$defs": {"count": {"type": "integer", "minimum": 1}},
    }
    book = {"name": "book", "description": "Reserve a table", "parameters": parameters}
    speech = [{"after": 0, "text": "One moment."}]
    return [
        {"type": "function", "function": book, "endpoint": {"url": url}, "speech": speech},
        {"type": "function", "function": {"name": "hours"}, "endpoint": {"url": url, "method": "GET"}},
    ]


@pytest.fixture
def api(endpoint, tmp_path):
    """A client with the operator's key. `api.env` is what a program needs to reach the same server."""
    (tmp_path / "tools.json").write_text(json.dumps(tool_file(f"http://127.0.0.1:{endpoint.server_port}/")))
    env = {name: value for name, value in os.environ.items() if not name.startswith("SIDECALL_")}
    env |= {"SIDECALL_API_KEY": KEY, "no_proxy": "*"}
    flags = ["--config", "tools.json", "--listen", "127.0.0.1:0", "--allow", "127.0.0.1"]
    command = [os.path.abspath(os.environ["SIDECALL_BIN"]), "serve", *flags]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = "http://" + next(json.loads(line)["address"] for line in server.stderr if '"address"' in line)
            with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {KEY}"}, trust_env=False) as client:
                client.env = env | {"SIDECALL_URL": url}
                yield client
        finally:
            server.kill()
