import os
import sys
from collections import Counter

import pytest


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Files of few tests are the slow ones. Run last, they would leave one process idle."""
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (sizes[item.path], item.path))


@pytest.fixture(scope="session", params=["paddle3", "paddle2"])
def paddle_python(request):
    """The interpreter of each supported Paddle. scripts/test provides the one for 2.6."""
    if request.param == "paddle3":
        return sys.executable
    python = os.environ.get("PORTER_TEST_PADDLE2")
    if not python:
        pytest.skip("PORTER_TEST_PADDLE2 does not name a Python with Paddle 2.6")
    return python
