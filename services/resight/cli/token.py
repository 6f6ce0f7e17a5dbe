import logging
from typing import Annotated

import typer

from resight.cli.connecting import connect_for_access
from resight.cli.options import Data, JsonList, Reason, Server
from resight.cli.reporting import new_app, print_json_list
from resight.vocabulary import TokenRole

log = logging.getLogger(__name__)

app = new_app(
    "Create, list and revoke the tokens that a server asks for. "
    "With RESIGHT_REDIS set, they are that cluster's."
)


@app.command()
def create(
    role: Annotated[
        TokenRole,
        typer.Option(help="viewer: cameras and health. operator: search and watch too. ingest: send video."),
    ],
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="Whose it is, as the audit trail will say.")
    ] = "",
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    gallery, place = connect_for_access(data, server)
    with gallery:
        token = gallery.create_token(role, name=name, reason=reason)
    log.info("Made the %s token %s for %s.", token.role, token.id, place)
    print(token.secret)


@app.command("list")
def list_tokens(
    as_json: JsonList = False,
    data: Data = None,
    server: Server = None,
) -> None:
    """Show each token's id, role, age and name."""
    from resight.times import local_text

    gallery, place = connect_for_access(data, server)
    with gallery:
        tokens = gallery.tokens()
    if as_json:
        print_json_list(tokens)
    elif not tokens:
        log.info("There is no token for %s.", place)
    else:
        for token in tokens:
            print(token.id, token.role, local_text(token.created), token.name, sep="\t")


@app.command()
def revoke(
    id: Annotated[str, typer.Argument(metavar="ID", help="From `resight token list`; or the token itself.")],
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """End a token at once."""
    with connect_for_access(data, server)[0] as gallery:
        gallery.revoke_token(id, reason=reason)
