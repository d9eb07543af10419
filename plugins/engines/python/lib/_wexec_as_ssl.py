"""`ssl`, for HTTP clients. They can set up a context, but the host makes their connections and checks certificates."""

from errno import ENOTSUP
from types import SimpleNamespace
from typing import Any

# Libraries refuse to be imported with a version that they do not know.
OPENSSL_VERSION = "OpenSSL 3.0.0 (absent from wexec)"
OPENSSL_VERSION_INFO, OPENSSL_VERSION_NUMBER = (3, 0, 0, 0, 0), 0x30000000
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
PROTOCOL_SSLv23, PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2 = range(2, 6)
PROTOCOL_TLS, PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 2, 16, 17
OP_ALL, OP_NO_SSLv2, OP_NO_TICKET, OP_NO_COMPRESSION = 0x80000050, 0, 1 << 14, 1 << 17
OP_NO_SSLv3, OP_NO_TLSv1, OP_NO_TLSv1_2, OP_NO_TLSv1_1, OP_NO_TLSv1_3, OP_NO_RENEGOTIATION = (
    1 << bit for bit in range(25, 31)
)
VERIFY_DEFAULT, VERIFY_X509_STRICT, VERIFY_X509_TRUSTED_FIRST, VERIFY_X509_PARTIAL_CHAIN = 0, 32, 1 << 15, 1 << 19
SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE, SSL_ERROR_EOF = 2, 3, 8
HAS_ALPN = HAS_SNI = HAS_NEVER_CHECK_COMMON_NAME = HAS_TLSv1_2 = HAS_TLSv1_3 = True


class TLSVersion(int):
    MINIMUM_SUPPORTED, MAXIMUM_SUPPORTED = -2, -1
    SSLv3, TLSv1, TLSv1_1, TLSv1_2, TLSv1_3 = range(768, 773)


class VerifyMode(int):
    CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)


Options = VerifyFlags = int
Purpose = SimpleNamespace(SERVER_AUTH="serverAuth", CLIENT_AUTH="clientAuth")


class SSLError(OSError):
    pass


class SSLCertVerificationError(SSLError, ValueError):
    pass


CertificateError = SSLCertVerificationError
SSLEOFError, SSLSyscallError, SSLWantReadError, SSLWantWriteError, SSLZeroReturnError = (
    type(f"SSL{kind}Error", (SSLError,), {}) for kind in ("EOF", "Syscall", "WantRead", "WantWrite", "ZeroReturn")
)


def _refuse(*args: object, **kwargs: object) -> Any:
    raise OSError(ENOTSUP, "`ssl` is not supported in wexec, where the host makes a script's HTTP requests")


def _accept(*args: object, **kwargs: object) -> None:
    pass


SSLSocket, SSLObject, SSLSession, MemoryBIO = (
    type(name, (), {"__init__": _refuse}) for name in ("SSLSocket", "SSLObject", "SSLSession", "MemoryBIO")
)
get_server_certificate = get_default_verify_paths = cert_time_to_seconds = RAND_bytes = _refuse
DER_cert_to_PEM_cert = PEM_cert_to_DER_cert = _refuse


class SSLContext:
    options, verify_flags, verify_mode, check_hostname = OP_ALL, VERIFY_DEFAULT, CERT_REQUIRED, True
    minimum_version, maximum_version = TLSVersion.TLSv1_2, TLSVersion.MAXIMUM_SUPPORTED
    post_handshake_auth = hostname_checks_common_name = False
    has_own_certificate = False
    load_default_certs = load_verify_locations = set_default_verify_paths = _accept
    set_alpn_protocols = set_ciphers = _accept
    wrap_bio = get_ca_certs = get_ciphers = cert_store_stats = _refuse

    def __init__(self, protocol: int = PROTOCOL_TLS) -> None:
        self.protocol = protocol

    def load_cert_chain(self, *args: object, **kwargs: object) -> None:
        self.has_own_certificate = True

    def wrap_socket(self, sock: Any, *args: object, server_hostname: str | None = None, **kwargs: object) -> Any:
        if self.has_own_certificate:
            raise SSLError("client certificates are not supported in wexec, where the host makes a script's requests")
        return getattr(sock, "start_tls", _refuse)(server_hostname)


def create_default_context(*args: object, **kwargs: object) -> SSLContext:
    return SSLContext(PROTOCOL_TLS_CLIENT)


_create_default_https_context = _create_unverified_context = _create_stdlib_context = create_default_context
