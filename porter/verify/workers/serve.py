"""A worker's loop. Each line in names a request file, and each line out says it is answered."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import resource
import sys
import traceback
from types import ModuleType
from typing import Any

from . import store


def serve(module: ModuleType, requests: int, replies: int) -> None:
    faulthandler.enable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    side = None
    with open(requests) as lines, open(replies, "w", buffering=1) as out:
        for line in lines:
            path = json.loads(line)
            action, arguments = store.load(path)
            try:
                if action == "start":
                    side = module.Side(**arguments)
                    reply = side.describe()
                else:
                    reply = getattr(side, action)(**arguments)
                store.save(path, reply)
            except (Exception, SystemExit) as error:
                store.save(path, _failure(error))
            sys.stdout.flush()
            out.write("\n")
    os._exit(0)  # the frameworks' own teardown takes longer than most runs


def _failure(error: BaseException) -> dict[str, Any]:
    trace = ""
    with contextlib.suppress(Exception):
        trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return {"error": str(error), "kind": type(error).__name__, "trace": trace}
