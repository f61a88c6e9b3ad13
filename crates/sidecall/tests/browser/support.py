"""What the browser tests are written with."""

import json
import socket
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OPERATOR_KEY = "operator-key-for-the-browser-tests"
PATIENCE = 30


def wait_until(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


class Endpoint(ThreadingHTTPServer):
    """Answers each path from `replies`, once its gate (if it has one) is set, and keeps what it got in `seen`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.gates, self.seen = {}, {}, []

    def tool(self, name, properties=None, method="POST", description="A test tool", **more):
        parameters = {"type": "object", "properties": properties or {}}
        return {
            "type": "function",
            "function": {"name": name, "description": description, "parameters": parameters},
            "endpoint": {"url": f"{self.url}/{name}", "method": method, **more.pop("endpoint", {})},
            **more,
        }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path = self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append({"target": self.path, "headers": self.headers, "body": json.loads(body or "null")})
        if gate := self.server.gates.get(path):
            gate.wait(PATIENCE)
        status, answer, headers = self.server.replies.get(path, (200, {"done": True}, {}))
        payload = json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(payload), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Server:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def api(self, method, path, body=None, key=OPERATOR_KEY):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Authorization": f"Bearer {key}"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=PATIENCE) as response:
            return json.loads(response.read() or "null")

    def configure(self, *tools, **settings):
        self.api("PUT", "/v1/config", {"tools": tools, **settings})

    def dispatch(self, name, arguments=None, **more):
        return self.api("POST", "/v1/dispatch", {"name": name, "arguments": arguments, **more})

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def press(scope, name):
    """Presses a form's button, and waits for the page that answers."""
    with getattr(scope, "page", scope).expect_navigation():
        scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    with getattr(scope, "page", scope).expect_navigation():
        scope.get_by_role("link", name=name, exact=True).first.click()
