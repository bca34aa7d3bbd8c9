"""What a route's handler is given, and what it may give back besides plain data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from starlette.responses import Response

from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.users import User

if TYPE_CHECKING:
    from exitgate.gate import Gate

Data = dict[str, Any]


class Call(NamedTuple):
    """A request from a user who has the route's permission."""

    gate: Gate
    user: User
    values: Mapping[str, Any]  # from the path, and the query or body
    wants_json: bool

    def text(self, name: str) -> str:
        value = self.values.get(name, "")
        if not isinstance(value, str) or "\0" in value:
            raise ConfigError(f"`{name}` is text.")
        return value

    def number(self, name: str, default: float) -> float:
        try:
            number = float(self.text(name) or default)
        except ValueError:
            number = math.nan
        if not 0 <= number <= 2**62:
            raise ConfigError(f"`{name}` is a number, 0 or more.")
        return number


class Done(NamedTuple):
    """The result of an action: data for the API, and the page that a browser goes on to."""

    data: Data
    page: str


def attachment(name: str, content: bytes) -> Response:
    """Never shown in place: a file is someone's content, and could be a page."""
    written = quote(name, safe="", errors="replace")
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{written}"}
    return Response(content, headers=headers, media_type="application/octet-stream")


def not_found(what: str) -> EgressPolicyError:
    return EgressPolicyError("not_found", f"There is no such {what}.")


def segment(id: str) -> str:
    """An id as one part of a path. Callers choose ids, so one can hold a slash."""
    return quote(id, safe="")
