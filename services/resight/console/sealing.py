"""A browser sends a host's cookies to all its ports, but keeps local storage to one origin.

So the cookie holds the token encrypted, under a random key that the page keeps there and sends as a header.
"""

import hashlib
import secrets

KEY_HEADER = "resight-key"

_SEALED = "sealed."


def seal(secret: str, key: str) -> str:
    """A client with no key is not a browser, and gets back the token as it is."""
    if not key:
        return secret
    nonce = secrets.token_hex(16)
    return f"{_SEALED}{nonce}.{_masked(secret.encode(), nonce, key).hex()}"


def is_sealed(cookie: str) -> bool:
    return cookie.startswith(_SEALED)


def unseal(cookie: str, key: str) -> str:
    """Any other key, or an altered cookie, yields something that is no token."""
    if not is_sealed(cookie):
        return cookie
    nonce, _, masked = cookie.removeprefix(_SEALED).partition(".")
    try:
        return _masked(bytes.fromhex(masked), nonce, key).decode()
    except ValueError:
        return ""


def _masked(text: bytes, nonce: str, key: str) -> bytes:
    stream = hashlib.shake_256(f"{nonce}.{key}".encode()).digest(len(text))
    return bytes(a ^ b for a, b in zip(text, stream, strict=True))
