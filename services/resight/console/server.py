"""The console on a port, beside gRPC and under the same rule about plain text."""

import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from resight.access.gate import Gate
from resight.console import CONSOLE_PORT
from resight.errors import ResightError
from resight.names import host_and_port
from resight.rpc.transport import Transport

log = logging.getLogger(__name__)

_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Console:
    addresses: Sequence[str]  # it takes the first that is free, and is off with none
    names: Sequence[str]  # that a browser may call it by, beside its addresses
    transport: Transport

    @classmethod
    def chosen(cls, address: str | None, names: str, *, beside: str, transport: Transport) -> Console:
        """From a command's options. `beside` is gRPC's address."""
        host, _ = host_and_port(beside)
        addresses = (
            [] if address == "off" else [address] if address else [f"{host}:{CONSOLE_PORT}", f"{host}:0"]
        )
        for each in addresses:
            transport.check_listening(each)
        return cls(addresses, names.replace(",", " ").lower().split(), transport)

    @contextmanager
    def serving(self, gate: Gate) -> Iterator[str | None]:
        """Until the block ends. Yields its URL."""
        if not self.addresses:
            yield None
            return
        import uvicorn

        from resight.console.app import new_app
        from resight.console.scratch import remove_abandoned

        remove_abandoned()
        host, listener = self._listen()
        stopping = threading.Event()
        names = {*self.names, host, self.transport.tls_name or "localhost"}
        config = uvicorn.Config(
            new_app(gate, {name.lower() for name in names}, stopping),
            ssl_certfile=self.transport.tls_cert,
            ssl_keyfile=self.transport.tls_key,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,  # anyone could choose the address that the audit trail records
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        config.load()
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="console", daemon=True)
        with listener:
            known_as = next(iter(self.names), "localhost" if host in ("0.0.0.0", "[::]") else host)
            url = f"{'https' if self.transport.tls_cert else 'http'}://{known_as}:{listener.getsockname()[1]}"
            thread.start()
            log.info("The console is at %s", url)
            try:
                yield url
            finally:
                stopping.set()
                server.should_exit = True
                thread.join()

    def _listen(self) -> tuple[str, socket.socket]:
        for address in self.addresses:
            self.transport.check_listening(address)
            host, port = host_and_port(address)
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            with suppress(OSError):
                listener = socket.create_server((host.strip("[]"), port), family=family)
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
                return host, listener
        raise ResightError(f"Cannot listen on {self.addresses[0]}: it is in use, or not this machine's.")
