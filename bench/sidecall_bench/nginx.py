"""nginx in its two parts: the business's endpoint, and the bare proxy that is the floor for any gateway."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .answers import ANSWERS
from .api import Json
from .gateway import tool
from .lab import GATEWAY_CORE, LOAD_CORE, Lab, Process, free_port


@dataclass
class Endpoint:
    """Gives ANSWERS[name] at /name, over HTTP and HTTPS."""

    server: Process
    secure_port: int
    ca_file: Path
    files: Path

    def tool(self, name: str, text: str, **settings: object) -> Json:
        """Serves an answer of any size, and gives a tool that reads it."""
        (self.files / name).write_text(text)
        url = f"{self.server.url}/files/{name}"
        return tool(name, url, "read", endpoint={"url": url, "method": "GET"}, **settings)


def start_endpoint(lab: Lab, idle_seconds: int = 75) -> Endpoint:
    port, secure_port = free_port(), free_port()
    ca_file, certificate, key = make_certificate(lab.folder)
    (files := lab.folder / "files").mkdir(exist_ok=True)
    locations = f"location /files/ {{ root {lab.folder}; sendfile on; }}"
    # A string in nginx's configuration may be 4 KB at most, so a long answer is joined from variables.
    for name, text in ANSWERS.items():
        pieces = [text[at : at + 3000] for at in range(0, len(text), 3000)]
        sets = "".join(f"set $piece{n} '{piece}';" for n, piece in enumerate(pieces))
        locations += f'location /{name} {{ {sets} return 200 "{"".join(f"$piece{n}" for n in range(len(pieces)))}"; }}'
    server = f"""server {{
        listen 127.0.0.1:{port} backlog=4096; listen 127.0.0.1:{secure_port} ssl; ssl_protocols TLSv1.3;
        keepalive_timeout {idle_seconds}s; client_header_timeout {idle_seconds}s;
        ssl_certificate {certificate}; ssl_certificate_key {key}; default_type application/json; {locations}
    }}"""
    process = _start(lab, server, port, LOAD_CORE)
    return Endpoint(process, secure_port, ca_file, files)


def start_proxy(lab: Lab, behind: Sequence[Process], core: int = GATEWAY_CORE) -> Process:
    """With several servers behind it, each request goes to any of them."""
    port = free_port()
    servers = "random;" * (len(behind) > 1) + "".join(f"server 127.0.0.1:{each.port};" for each in behind)
    server = f"""
        upstream endpoint {{ {servers} keepalive 128; keepalive_requests 100000000; }}
        server {{
            listen 127.0.0.1:{port};
            location / {{ proxy_pass http://endpoint; proxy_http_version 1.1; proxy_set_header Connection ""; }}
        }}"""
    return _start(lab, server, port, core)


def _start(lab: Lab, server: str, port: int, core: int) -> Process:
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f"{kind}_temp_path {lab.folder}/{port}-{kind};" for kind in kinds)
    configuration = lab.folder / f"nginx-{port}.conf"
    configuration.write_text(f"""
        daemon off; master_process off; pid {lab.folder}/{port}.pid; error_log stderr;
        events {{ worker_connections 4096; }}
        http {{ access_log off; keepalive_requests 100000000; {temporary} {server} }}""")
    return lab.start([shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", configuration], port, core)


@cache
def make_certificate(folder: Path) -> tuple[Path, Path, Path]:
    """An authority's certificate, and a certificate and key for `localhost` that it vouches for."""

    def issue(name: str, *options: str) -> None:
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    issue("ca")
    extensions = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    issue("localhost", "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)
    return folder / "ca.pem", folder / "localhost.pem", folder / "localhost.key"
