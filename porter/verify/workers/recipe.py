"""How a case describes an argument that is no data. Importing porter needs this, but no NumPy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

THEN, HAVING = "<then>", "<having>"  # the recipes that change an object, and give that object


@dataclass(frozen=True, eq=False)
class Recipe:
    """An argument that each side makes for itself: by calling ``name``, or else by finding it."""

    name: str
    args: tuple[Any, ...] | None
    kwargs: dict[str, Any]
