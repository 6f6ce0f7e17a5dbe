"""Whether a connection is encrypted. Plain text leaves a machine only if a setting allows it."""

import ipaddress
import ssl
from pathlib import Path

import grpc

from resight.errors import InputError
from resight.names import host_and_port
from resight.variables import Variables

_PING_MS = 30_000


def keepalive() -> list[tuple[str, int]]:
    """Without these, a stream waits for hours on a peer that has frozen, or whose machine has gone."""
    waits = "grpc.keepalive_time_ms", "grpc.keepalive_timeout_ms", "grpc.http2.ping_timeout_ms"
    return [*((wait, _PING_MS) for wait in waits), ("grpc.http2.max_pings_without_data", 0)]


class Transport(Variables, frozen=True):
    tls_cert: str | None = None  # these two are a server's
    tls_key: str | None = None
    tls_ca: str | None = None  # whom a caller trusts, if not the public authorities
    tls_name: str | None = None  # what the certificate must name, if not the host that is called
    allow_plaintext: bool = False

    def check_listening(self, address: str) -> None:
        if bool(self.tls_cert) != bool(self.tls_key):
            raise InputError("Give both --tls-cert and --tls-key, or neither.")
        host, _ = host_and_port(address)
        self._authorities()
        if self.tls_cert:
            try:  # gRPC would only say that it cannot listen
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls_cert, self.tls_key, "")
            except OSError as error:
                raise InputError(
                    f"{self.tls_cert} and {self.tls_key} must be a certificate and its unencrypted key, "
                    f"as PEM: {error.strerror}."
                ) from None
        elif not (self.allow_plaintext or is_loopback(host)):
            raise InputError(
                f"On {address}, tokens and pictures would cross the network unencrypted; "
                "give --tls-cert and --tls-key, or --allow-plaintext."
            )

    def listen(self, server: grpc.Server, address: str) -> int:
        """Returns the port."""
        self.check_listening(address)
        if not (self.tls_cert and self.tls_key):
            return server.add_insecure_port(address)
        pair = Path(self.tls_key).read_bytes(), Path(self.tls_cert).read_bytes()
        return server.add_secure_port(address, grpc.ssl_server_credentials([pair]))

    def encrypts_to(self, address: str) -> bool:
        asked = self.tls_cert or self.tls_ca or self.tls_name
        return bool(asked) or not (self.allow_plaintext or is_loopback(host_and_port(address)[0]))

    def channel(self, address: str, options: list[tuple[str, int | str]]) -> grpc.Channel:
        options = [*options, *keepalive()]
        if not self.encrypts_to(address):
            return grpc.insecure_channel(address, options)
        if self.tls_name:
            options = [*options, ("grpc.ssl_target_name_override", self.tls_name)]
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(self._authorities()), options)

    def _authorities(self) -> bytes | None:
        if not self.tls_ca:
            return None
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(self.tls_ca)
        except OSError as error:
            raise InputError(f"{self.tls_ca} must hold certificates, as PEM: {error.strerror}.") from None
        return Path(self.tls_ca).read_bytes()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
