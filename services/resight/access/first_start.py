"""There is no default password: a server's first start makes an admin's token, and shows it once."""

import logging

from resight.access.gate import Gate

log = logging.getLogger(__name__)


def show_first_token(gate: Gate, console_url: str | None = None) -> None:
    if secret := gate.first_admin_token():
        log.info("This admin's token works for a day, and is shown only once: RESIGHT_TOKEN=%s", secret)
        if console_url:  # a browser keeps a fragment to itself, so a preview of the link cannot use it up
            log.info(
                "This link signs in to the console once: %s/sign-in#%s", console_url, gate.link_code(secret)
            )
