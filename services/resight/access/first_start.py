"""There is no default password: a server's first start makes an admin's token, and shows it once."""

import logging

from resight.access.gate import Gate

log = logging.getLogger(__name__)


def show_first_token(gate: Gate) -> None:
    if secret := gate.first_admin_token():
        log.info("This admin's token is shown only once: RESIGHT_TOKEN=%s", secret)
