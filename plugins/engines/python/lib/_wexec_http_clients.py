"""Gives `http.client`, urllib3 and httpcore the connections of `_wexec_http`. Most clients build on those."""

import sys
from _wexec_http import BEFORE_SENDING, NO_PROXY, Connection, native_error
from typing import Any


class EagerConnection(Connection):
    """Callers of `http.client` expect the errors of connecting when they send, and the others when they read."""

    late_error: Exception | None = None

    def sendall(self, data: Any) -> None:
        super().sendall(data)
        if self.has_whole_request():
            self.exchange()

    def fail(self, kind: str, message: str) -> None:
        if kind in BEFORE_SENDING:
            super().fail(kind, message)
        self.late_error = self.explain(kind, message)

    def makefile(self, *args: Any, **kwargs: Any) -> Any:
        self.exchange()
        error, self.late_error = self.late_error, None
        if error is not None:
            raise error
        return super().makefile()


def adapt_http_client(client: Any) -> None:
    def connect(self: Any) -> None:
        sys.audit("http.client.connect", self, self.host, self.port)
        if self._tunnel_host:
            raise OSError(NO_PROXY)
        self.sock = EagerConnection(self.host, self.port, self.timeout)

    client.HTTPConnection.connect = connect
    # `makefile` may raise before a response has set this, and its finalizer still looks at it.
    client.HTTPResponse.fp = None


def adapt_urllib3(urllib3: Any) -> None:
    errors = urllib3.exceptions

    class OwnConnection(Connection):
        owner: Any

        def explain(self, kind: str, message: str) -> Any:
            if kind == "connect_timeout":
                return errors.ConnectTimeoutError(self.owner, message)
            if kind in BEFORE_SENDING and kind != "tls":
                return errors.NewConnectionError(self.owner, f"Failed to establish a new connection: {message}")
            return native_error(kind, message)

    def new_connection(self: Any) -> Connection:
        if self._tunnel_host:
            raise OSError(NO_PROXY)
        connection = OwnConnection(self.host, self.port, self.timeout)
        connection.owner = self
        return connection

    urllib3.connection.HTTPConnection._new_conn = new_connection
    # It asks whether a kept connection has been closed, or whether the server wants a body.
    urllib3.util.wait.wait_for_socket = lambda sock, read=False, write=False, timeout=None: write


def adapt_httpcore(httpcore: Any) -> None:
    class OwnConnection(Connection):
        def explain(self, kind: str, message: str) -> Any:
            timeouts = {"connect_timeout": httpcore.ConnectTimeout, "read_timeout": httpcore.ReadTimeout}
            return timeouts.get(kind, httpcore.ConnectError if kind in BEFORE_SENDING else httpcore.ReadError)(message)

    class Stream:
        def __init__(self, connection: Connection) -> None:
            self.connection = connection

        def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
            self.connection.settimeout(timeout)
            return self.connection.recv(max_bytes)

        def write(self, buffer: bytes, timeout: float | None = None) -> None:
            self.connection.sendall(buffer)

        def start_tls(self, ssl_context: Any, server_hostname: str | None = None, timeout: object = None) -> Any:
            try:
                ssl_context.wrap_socket(self.connection, server_hostname=server_hostname)
            except OSError as error:
                raise httpcore.ConnectError(error) from error
            return self

        def close(self) -> None:
            self.connection.close()

        def get_extra_info(self, info: str) -> None:
            return None

    class AsyncStream:
        def __init__(self, connection: Connection) -> None:
            self.plain = Stream(connection)
            self.get_extra_info = self.plain.get_extra_info

        async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
            self.plain.connection.settimeout(timeout)
            await self.plain.connection.exchange_among_others()
            return self.plain.read(max_bytes, timeout)

        async def write(self, buffer: bytes, timeout: float | None = None) -> None:
            self.plain.write(buffer)

        async def start_tls(self, *args: Any, **kwargs: Any) -> Any:
            self.plain.start_tls(*args, **kwargs)
            return self

        async def aclose(self) -> None:
            self.plain.close()

    def connect(backend: object, host: str, port: int, timeout: float | None = None, **options: object) -> Stream:
        return Stream(OwnConnection(host, port, timeout))

    async def connect_async(backend: object, host: str, port: int, timeout: float | None = None, **_: object) -> Any:
        return AsyncStream(OwnConnection(host, port, timeout))

    httpcore.SyncBackend.connect_tcp = connect
    httpcore.AnyIOBackend.connect_tcp = connect_async
