"""Who is running. A member that stops renewing its presence loses every lease that it holds."""

import secrets

import msgspec

from resight.registry.store import Store

RENEW_SECONDS = 1.0
PRESENT_SECONDS = 6.0

_FORGET_SECONDS = 3600


class Member(msgspec.Struct):
    address: str
    token: str  # tells a restarted process from the one that had its name
    until: float
    problems: dict[str, str] = {}  # of each camera that it reads; empty text if there is none
    shortage: str = ""  # of room on a matcher's disk


def present(store: Store, role: str) -> dict[str, Member]:
    members, now = {}, store.now()
    for name, value in store.items(f"members:{role}").items():
        member = msgspec.json.decode(value, type=Member)
        if member.until > now:
            members[name] = member
        elif member.until < now - _FORGET_SECONDS:
            store.swap(f"members:{role}", name, value, None)
    return members


class Presence:
    def __init__(self, store: Store, role: str, name: str) -> None:
        self.store, self.role, self.name = store, role, name
        self.problems: dict[str, str] = {}
        self.address = self.shortage = ""
        self._token = secrets.token_hex(8)
        self._written: bytes | None = None

    def renew(self) -> None:
        until = self.store.now() + PRESENT_SECONDS
        member = Member(self.address, self._token, until, self.problems, self.shortage)
        self._written = msgspec.json.encode(member)
        self.store.put(f"members:{self.role}", self.name, self._written)

    def leave(self) -> None:
        if self._written:
            self.store.swap(f"members:{self.role}", self.name, self._written, None)

    def holds(self, holder: bytes | None) -> bool:
        return holder == self._token.encode()

    def take(self, section: str, key: str) -> bool:
        """A lease, unless a member that is present has it."""
        holder = self.store.get(section, key)
        if holder and holder.decode() in {member.token for member in present(self.store, self.role).values()}:
            return self.holds(holder)
        return self.store.swap(section, key, holder, self._token.encode())

    def release(self, section: str, key: str) -> None:
        self.store.swap(section, key, self._token.encode(), None)
