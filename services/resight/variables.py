"""Settings as RESIGHT_ variables."""

import os
from typing import Self

import msgspec

from resight.errors import InputError


class Variables(msgspec.Struct, frozen=True, rename=lambda name: f"RESIGHT_{name.upper()}"):
    """Each field of a subclass is the variable RESIGHT_ and its name in capitals."""

    @classmethod
    def from_environment(cls, **chosen: object) -> Self:
        """What is chosen, and not None or False, takes the place of its variable."""
        values = {name: value for name, value in os.environ.items() if value}
        values |= {f"RESIGHT_{name.upper()}": str(value) for name, value in chosen.items() if value}
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"A setting is not valid: {error}".replace("$.", "")) from None
