"""Stands in for the connection of an HTTP client. It has the host make the request that the client writes."""

import _wexec
import _wexec_json
import errno
import io
import re
import socket
import ssl
from contextlib import suppress
from typing import Any

NO_PROXY = "a script cannot use a proxy in wexec, where the host makes its requests; `--http-proxy` gives the host one"
NOT_HTTP = "a connection only carries HTTP/1.1 in wexec, where the host makes a script's requests"
HEAD_END = b"\r\n\r\n"
CHUNKED = re.compile(rb"(?im)^transfer-encoding: *chunked\r\n")
LENGTH = re.compile(rb"(?im)^content-length: *(\d+)\r\n")
# The kinds of error after which the server has seen nothing of a request.
BEFORE_SENDING = {"connect", "connect_timeout", "denied", "invalid", "resolve", "tls"}


def native_error(kind: str, message: str) -> OSError:
    """Returns what a socket would have raised."""
    match kind:
        case "connect_timeout" | "read_timeout":
            return TimeoutError("timed out")
        case "resolve":
            return socket.gaierror(socket.EAI_NONAME, message)
        case "tls" if "certificate" in message:
            return ssl.SSLCertVerificationError(f"[SSL: CERTIFICATE_VERIFY_FAILED] {message}")
        case "tls":
            return ssl.SSLError(message)
        case "denied":
            return PermissionError(errno.EACCES, message)
        case "connect" if "refused" in message:
            return ConnectionRefusedError(errno.ECONNREFUSED, message)
        case "broken":
            return ConnectionResetError(errno.ECONNRESET, message)
    return OSError(message)


def read_chunks(data: bytearray, start: int) -> bytes:
    """Raises `ValueError` unless the last has come."""
    chunks = []
    while size := int(data[start : (end := data.index(b"\r\n", start))].partition(b";")[0], 16):
        chunks.append(data[end + 2 : end + 2 + abs(size)])
        start = end + abs(size) + 4
    return b"".join(chunks)


def write_response(reply: bytes, method: str) -> bytes:
    line, _, body = reply.partition(b"\n")
    head = _wexec_json.decode(line)
    lines = [f"HTTP/1.1 {head['status']} {head['reason']}", *(f"{name}: {value}" for name, value in head["headers"])]
    is_chunked = any(name.lower() == "transfer-encoding" and "chunked" in it.lower() for name, it in head["headers"])
    if is_chunked and method != "HEAD" and head["status"] not in (204, 304):
        body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body) if body else b"0\r\n\r\n"
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


class Connection:
    """It has the methods of a socket that clients use. A request is made when its response is first read."""

    def __init__(self, host: str, port: int, timeout: object) -> None:
        self.address, self.scheme = (host, port), "http"
        # Any other object stands for the default.
        self.timeout = timeout if timeout is None or isinstance(timeout, int | float) else socket.getdefaulttimeout()
        self.connect_timeout = self.timeout
        self.written, self.method, self.response = bytearray(), "", io.BytesIO()

    def explain(self, kind: str, message: str) -> Exception:
        """A library may have errors of its own."""
        return native_error(kind, message)

    def has_whole_request(self) -> bool:
        if (end := self.written.find(HEAD_END)) < 0:
            return False
        if not CHUNKED.search(self.written, 0, end + 2):
            length = LENGTH.search(self.written, 0, end + 2)
            return len(self.written) - end - len(HEAD_END) >= (int(length[1]) if length else 0)
        with suppress(ValueError):
            return (
                self.written.endswith(b"\r\n0\r\n\r\n") and read_chunks(self.written, end + len(HEAD_END)) is not None
            )
        return False

    def take_request(self) -> bytes:
        """Returns it as the host takes it."""
        written, self.written = self.written, bytearray()
        try:
            start = written.index(HEAD_END) + len(HEAD_END)
            head, is_chunked = CHUNKED.subn(b"", written[: start - 2])
            content = read_chunks(written, start) if is_chunked else memoryview(written)[start:]
            # A value that goes on in another line keeps its line break, for the host to refuse.
            first, *lines, _ = re.split(r"\r\n(?![ \t])", head.decode("latin-1"))
            self.method, target, _ = first.split(" ")
        except ValueError:
            raise self.explain("invalid", NOT_HTTP) from None
        if not target.startswith("/"):
            raise self.explain("invalid", NO_PROXY)
        host, port = self.address
        url = f"{self.scheme}://{f'[{host}]' if ':' in host else host}:{port}{target}"
        timeouts = {"connect_timeout": self.connect_timeout, "read_timeout": self.timeout}
        request = {
            "method": self.method,
            "url": url,
            "headers": [line.partition(":")[::2] for line in lines],
        } | timeouts
        return b"\n".join([_wexec_json.encode(request), content])

    def accept(self, succeeded: int, reply: bytes) -> None:
        if succeeded:
            self.response = io.BytesIO(write_response(reply, self.method))
        else:
            kind, _, message = reply.decode(errors="replace").partition(": ")
            self.fail(kind, message or kind)

    def fail(self, kind: str, message: str) -> None:
        raise self.explain(kind, message)

    def exchange(self) -> None:
        if self.written:
            self.accept(*_wexec.http_request(self.take_request()))

    async def exchange_among_others(self) -> None:
        import _wexec_overlap

        if self.written:
            self.accept(*await _wexec_overlap.request(self.take_request()))

    def sendall(self, data: Any) -> None:
        self.written += memoryview(data).cast("B")

    def send(self, data: Any) -> int:
        self.sendall(data)
        return memoryview(data).nbytes

    def recv(self, size: int) -> bytes:
        self.exchange()
        return self.response.read(size)

    def makefile(self, mode: str = "rb", *args: object, **kwargs: object) -> io.BufferedReader:
        """Each reader gets one response, which lasts when the connection is closed."""
        self.exchange()
        response, self.response = self.response, io.BytesIO()
        return io.BufferedReader(response)

    def start_tls(self, server_name: str | None) -> Connection:
        """`ssl` calls this."""
        if server_name is not None and server_name.rstrip(".").lower() != self.address[0].rstrip(".").lower():
            raise ssl.SSLError("TLS is always with the host of the URL in wexec, so it cannot have another name")
        self.scheme = "https"
        return self

    def settimeout(self, timeout: float | None) -> None:
        self.timeout = timeout

    def gettimeout(self) -> float | None:
        return self.timeout

    def selected_alpn_protocol(self) -> None:
        return None

    def setsockopt(self, *option: object) -> None:
        """The host has the socket."""

    def close(self) -> None:
        self.written.clear()

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a connection has no `{name}` in wexec, where the host makes a script's requests")
