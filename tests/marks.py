"""Marks for the tests that only ``scripts/test -m long`` runs."""

import pytest

long = pytest.mark.long
long_on_paddle2 = pytest.mark.parametrize(
    "paddle_python", ["paddle3", pytest.param("paddle2", marks=long)], indirect=True
)
