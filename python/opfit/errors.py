"""The exceptions, with the command line's messages."""

from collections.abc import Sequence
from typing import Any

from .results import Conversion


class Error(Exception):
    """`status` is what the command would exit with. `layers` lists those that stand in the way, as in its JSON."""

    status = 1
    layers: Sequence[dict[str, Any]] = ()


class BadInput(Error):
    """Bad usage or an unreadable file."""

    status = 2


class Refused(Error):
    """The input is sound, but the answer is no."""


class VerificationFailed(Refused):
    """The converted model differs from its source, so nothing was written."""

    result: Conversion
