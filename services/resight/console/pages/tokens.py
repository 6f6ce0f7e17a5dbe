from starlette.responses import Response

from resight.console.visit import Visit
from resight.errors import InputError
from resight.vocabulary import TOKEN_ROLES


def show(visit: Visit) -> Response:
    return visit.page("tokens", tokens=visit.gallery.tokens())


def create(visit: Visit) -> Response:
    role = next((role for role in TOKEN_ROLES if role == visit.text("role")), None)
    if role is None:
        raise InputError(f"Choose a role: {', '.join(TOKEN_ROLES)}.")
    token = visit.gallery.create_token(role, name=visit.text("name").strip(), reason=visit.reason())
    return visit.page("new_token", token=token)


def revoke(visit: Visit) -> Response:
    visit.gallery.revoke_token(visit.text("id"), reason=visit.reason())
    return visit.notice("The token is revoked.")
