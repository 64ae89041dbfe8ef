"""The exceptions, with the command line's messages."""

import json
import os
from collections.abc import Sequence
from typing import Any, NoReturn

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


def printable(text: str) -> str:
    """The API's text, with a replacement character for each byte that is not UTF-8."""
    return os.fsencode(text).decode(errors="replace")


def message_of(text: str) -> str:
    """What the command would print on standard error, as an exception's message."""
    return printable(text).removeprefix("error: ").rstrip()


def raise_error(as_json: str, as_text: str) -> NoReturn:
    """The extension module calls this with the report of an error that the API threw."""
    fields = json.loads(printable(as_json))
    error = (BadInput if fields["status"] == BadInput.status else Refused)(message_of(as_text))
    error.layers = fields["unsupported"]
    raise error
