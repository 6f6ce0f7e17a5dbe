"""Search for people and vehicles across cameras, by picture."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from resight.errors import (
    AccessError,
    AmbiguousPictureError,
    BusyError,
    IndexingError,
    InputError,
    OutageError,
    ResightError,
    TokenError,
)

if TYPE_CHECKING:
    from resight.backups.making import backup
    from resight.backups.restoring import Restored, restore
    from resight.interface import Resight, open
    from resight.results import (
        Alert,
        AuditEntry,
        AuditTrail,
        Camera,
        Erased,
        Indexed,
        Match,
        NewToken,
        NewWebhook,
        PicturedSighting,
        Progress,
        Recording,
        Reembedded,
        Route,
        SearchResult,
        Sighting,
        Stop,
        Subject,
        Token,
        TravelTime,
        Watch,
        Webhook,
    )
    from resight.rpc.client import Client

__all__ = [
    "AccessError",
    "Alert",
    "AmbiguousPictureError",
    "AuditEntry",
    "AuditTrail",
    "BusyError",
    "Camera",
    "Client",
    "Erased",
    "Indexed",
    "IndexingError",
    "InputError",
    "Match",
    "NewToken",
    "NewWebhook",
    "OutageError",
    "PicturedSighting",
    "Progress",
    "Recording",
    "Reembedded",
    "Resight",
    "ResightError",
    "Restored",
    "Route",
    "SearchResult",
    "Sighting",
    "Stop",
    "Subject",
    "Token",
    "TokenError",
    "TravelTime",
    "Watch",
    "Webhook",
    "backup",
    "open",
    "restore",
]

_HOMES = {
    "Client": "rpc.client",
    "Resight": "interface",
    "Restored": "backups.restoring",
    "backup": "backups.making",
    "open": "interface",
    "restore": "backups.restoring",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `resight --help` does not wait for NumPy or gRPC."""
    if name not in __all__:
        raise AttributeError(f"module 'resight' has no attribute {name!r}")
    return getattr(import_module(f"resight.{_HOMES.get(name, 'results')}"), name)
