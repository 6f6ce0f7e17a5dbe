import logging
import sys
from typing import Annotated

import typer

from resight.cli.connecting import connect, gallery_name
from resight.cli.options import Data, JsonList, Reason, Server
from resight.cli.reporting import new_app, print_json_list

log = logging.getLogger(__name__)

app = new_app(
    "Add, list and remove the URLs that alerts are posted to. `resight serve`, or a cluster, posts them."
)


@app.command()
def add(
    url: Annotated[str, typer.Argument(help="https:// or http://. With -, it is read from standard input.")],
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Print the secret that signs its alerts. It cannot be shown again."""
    with connect(data, server) as gallery:
        webhook = gallery.add_webhook(sys.stdin.readline() if url == "-" else url, reason=reason)
    log.info(
        "While a server runs, it will post the alerts of %s to %s, the webhook %s.",
        gallery_name(data, server),
        webhook.origin,
        webhook.id,
    )
    print(webhook.secret)


@app.command("list")
def list_webhooks(as_json: JsonList = False, data: Data = None, server: Server = None) -> None:
    """Show each one's id, host, backlog and last failure."""
    with connect(data, server) as gallery:
        webhooks = gallery.webhooks()
    if as_json:
        print_json_list(webhooks)
    elif not webhooks:
        log.info("The gallery %s has no webhook.", gallery_name(data, server))
    else:
        for webhook in webhooks:
            print(webhook.id, webhook.origin, f"{webhook.waiting} waiting", webhook.problem, sep="\t")


@app.command()
def remove(
    id: Annotated[str, typer.Argument(metavar="ID", help="From `resight webhook list`.")],
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Stop posting to it."""
    with connect(data, server) as gallery:
        gallery.remove_webhook(id, reason=reason)
