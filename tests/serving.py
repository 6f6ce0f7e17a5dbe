from contextlib import closing, contextmanager

import resight
from resight.access.gate import Gate
from resight.embedded.backend import EmbeddedBackend
from resight.rpc.server import serving


def new_token(folder, role="admin", name=""):
    with resight.open(folder) as gallery:
        return gallery.create_token(role, name=name).secret


@contextmanager
def server_of(folder, transport=None, **models):
    """Yields the address of a server in this process."""
    with (
        closing(EmbeddedBackend(folder, **models)) as backend,
        serving(Gate.over(backend, folder), "127.0.0.1:0", transport) as address,
    ):
        yield address


@contextmanager
def served(folder, **models):
    """As `resight.open`, but through gRPC with an admin's token."""
    with server_of(folder, **models) as address, resight.Client(address, token=new_token(folder)) as client:
        yield client
