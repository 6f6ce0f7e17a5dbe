"""The browser keeps the token, sealed in a cookie, so revoking it signs its holder out."""

from starlette.responses import RedirectResponse, Response

from resight.console.sealing import seal
from resight.console.visit import Visit
from resight.errors import InputError, TokenError

_HOMES = {"search": "/search", "list_cameras": "/cameras", "upload": "/upload"}


def home(visit: Visit) -> Response:
    try:
        visit.admit()
    except TokenError:
        return RedirectResponse("/sign-in", 303)
    paths = (path for operation, path in _HOMES.items() if visit.caller.may(operation))
    return RedirectResponse(next(paths, "/sign-in"), 303)


def show(visit: Visit) -> Response:
    return visit.page("sign_in")


def enter(visit: Visit) -> Response:
    secret = visit.text("token").strip().removeprefix("RESIGHT_TOKEN=")
    if not (secret or visit.text("link")):
        raise InputError("Paste your token first.")
    secret = secret or visit.gate.redeem_link(visit.text("link"), origin=visit.origin)
    visit.gate.caller(secret, origin=visit.origin)
    # Behind a proxy that ends TLS, only the browser knows that it is in use.
    secure = visit.request.url.is_secure or visit.request.headers.get("origin", "").startswith("https:")
    response = Response(status_code=204)
    response.set_cookie(
        visit.cookie, seal(secret, visit.key), httponly=True, samesite="strict", secure=secure
    )
    return response


def leave(visit: Visit) -> Response:
    response = Response(status_code=204)
    response.delete_cookie(visit.cookie)
    return response
