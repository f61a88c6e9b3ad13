"""nginx in its two parts: the business's endpoint, and the bare proxy that is the floor for any gateway."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .lab import GATEWAY_CORE, LOAD_CORE, Lab, Process, free_port

# Every answer holds this, so that a load can tell the real one from an error.
MARK = "TABLE-7431"


def answer(slots: int) -> str:
    rows = [
        {"id": 1000 + n, "start": f"2027-03-04T{n % 24:02}:30:00+01:00", "seats": n % 7 + 2, "area": "garden terrace"}
        for n in range(slots)
    ]
    return json.dumps({"slots": rows, "table": MARK}, separators=(",", ":"))


ANSWERS = {"small": answer(2), "large": answer(170)}


@dataclass
class Endpoint:
    """Gives ANSWERS[name] at /name, over HTTP and HTTPS."""

    url: str
    secure_url: str
    ca_file: Path


def start_endpoint(lab: Lab) -> Endpoint:
    port, secure_port = free_port(), free_port()
    ca_file, certificate, key = make_certificate(lab.folder)
    # A string in nginx's configuration may be 4 KB at most, so a long answer is joined from variables.
    locations = ""
    for name, text in ANSWERS.items():
        pieces = [text[at : at + 3000] for at in range(0, len(text), 3000)]
        sets = "".join(f"set $piece{n} '{piece}';" for n, piece in enumerate(pieces))
        locations += f'location /{name} {{ {sets} return 200 "{"".join(f"$piece{n}" for n in range(len(pieces)))}"; }}'
    server = f"""server {{
        listen 127.0.0.1:{port} backlog=4096; listen 127.0.0.1:{secure_port} ssl; ssl_protocols TLSv1.3;
        ssl_certificate {certificate}; ssl_certificate_key {key}; default_type application/json; {locations}
    }}"""
    process = _start(lab, server, port, LOAD_CORE)
    return Endpoint(process.url, f"https://localhost:{secure_port}", ca_file)


def start_proxy(lab: Lab, endpoint: Endpoint) -> Process:
    port = free_port()
    server = f"""
        upstream endpoint {{ server {endpoint.url.removeprefix("http://")}; keepalive 128; keepalive_requests 100000000; }}
        server {{
            listen 127.0.0.1:{port};
            location / {{ proxy_pass http://endpoint; proxy_http_version 1.1; proxy_set_header Connection ""; }}
        }}"""
    return _start(lab, server, port, GATEWAY_CORE)


def _start(lab: Lab, server: str, port: int, core: int) -> Process:
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temporary = "".join(f"{kind}_temp_path {lab.folder}/{port}-{kind};" for kind in kinds)
    configuration = lab.folder / f"nginx-{port}.conf"
    configuration.write_text(f"""
        daemon off; master_process off; pid {lab.folder}/{port}.pid; error_log stderr;
        events {{ worker_connections 4096; }}
        http {{ access_log off; keepalive_requests 100000000; {temporary} {server} }}""")
    return lab.start([shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", configuration], port, core)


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
