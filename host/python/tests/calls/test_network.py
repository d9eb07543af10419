"""Grants of hosts, and secrets."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import wexec

FETCH = """import os, urllib.request
urllib.request.urlopen(urllib.request.Request(url, b"abc", {"X-Key": os.environ.get("TOKEN", "")})).read().decode()"""


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(3)
        self.server.keys.append(self.headers["X-Key"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.headers["X-Key"].encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        server.keys, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_session_uses_a_secret_that_it_never_sees(pool, server):
    secret = wexec.Secret("open sesame", hosts=[server.host])
    inputs = {"url": f"http://{server.host}/"}
    with pool.session("python", allow_hosts=[server.host], secrets={"TOKEN": secret}) as session:
        step = session.run_code(FETCH, inputs)
        assert (step.output, server.keys) == ("wexec-secret-TOKEN-placeholder", ["open sesame"])
        assert (step.usage.requests, step.usage.bytes_sent, step.usage.bytes_received) == (1, 3, 11)
        assert "`--max-response`" in session.run_code(FETCH, inputs, max_response=5).text
        assert "TOKEN" in session.describe() and "sesame" not in session.describe() + repr(secret)
    with pool.session("python") as session:
        assert f"`--allow-host {server.host}`" in session.run_code(FETCH, inputs).text
    assert len(server.keys) == 2


def test_wrong_grants_are_named(pool, tmp_path):
    with pytest.raises(TypeError, match="not one string"):
        pool.python(allow_hosts="a.example")
    with pytest.raises(TypeError, match="wexec.Secret"):
        pool.python(secrets={"TOKEN": "value"})
    with pytest.raises(wexec.LoadError, match="no scheme or path"):
        pool.python(allow_hosts=["https://a.example"])
    with pytest.raises(wexec.LoadError, match="cannot read an authority"):
        pool.python(http_ca=tmp_path / "missing.pem")
    with pytest.raises(wexec.LoadError, match="a proxy must have a URL"):
        pool.python(http_proxy="ftp://a.example")
