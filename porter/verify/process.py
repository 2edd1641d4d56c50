"""A framework's worker process, which is started again whenever a call kills it."""

from __future__ import annotations

import contextlib
import enum
import json
import math
import os
import re
import select
import signal
import subprocess
import tempfile
import threading
from concurrent.futures import CancelledError
from pathlib import Path
from typing import IO, Any

from porter.verify.workers import store

LAUNCHER = Path(store.__file__).with_name("launch.py")
_START_SECONDS = 300


class Cause(enum.Enum):
    """Why a call failed. Compiled code and Paddle give only text, which is read here, once."""

    NEEDS_GPU = "needs a GPU"
    LEFT_OUT = "only what --only selected"
    GPU_VIEW = "returned a view on a GPU without kernels"
    NO_SECOND_DERIVATIVE = "has no second derivative"
    NO_BUILTIN_KERNEL = (
        r"(?i)kernel .*(is not registered|not.* found)|data type .* not support"
        r"|op \[pd_op\.\w+\] kernel output args \(0\)"  # in a graph
    )
    NO_BUILTIN_DERIVATIVE = "doesn't have any grad|Unable to fill empty grad inputs"
    WRITES_A_LEAF = "leaf Variable"
    DEVICE = r"(?i)\bcpu|cuda|gpu|device"


class CallFailed(Exception):
    """``kind`` is the name of the worker's exception, or ``crash`` or ``hang``."""

    def __init__(self, kind: str, message: str, log: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.log = log
        self.causes = {cause for cause in Cause if re.search(cause.value, message)}

    @property
    def fatal(self) -> bool:
        return self.kind in ("crash", "hang")


def gist(text: str, kind: str = "") -> str:
    """The line that matters in a framework's long error text."""
    text = text.rpartition("Error Message Summary:")[2]
    lines = [line.strip() for line in text.splitlines() if line.strip(" -\t")]
    named = [line for line in lines if re.match(r"\w*(Error|Exception): |what\(\)", line)]
    if named:
        return named[-1][:400]
    return f"{kind}: {' '.join(lines[:2])}".strip(": ")[:400]


class Worker:
    def __init__(self, framework: str, python: str, timeout: float) -> None:
        self.framework = framework
        self.python = python
        self.timeout = timeout
        self.setup: dict[str, Any] = {}  # the arguments of the worker's ``Side``
        self.version = ""
        self.environment: dict[str, str] = {}
        self.wrapper: list[str] = []  # the command that runs its Python, if any
        self._taken = 0  # of the log
        self._folder = tempfile.TemporaryDirectory(prefix="porter-")
        self._log = Path(self._folder.name, "log")
        self._process: subprocess.Popen[bytes] | None = None
        self._pipes: tuple[IO[bytes], IO[bytes]]
        self._ready = False
        self._closed = False
        self._lock = threading.RLock()  # another thread may close a busy worker

    def spawn(self) -> None:
        """Starts importing the framework, without waiting for it."""
        with self._lock:
            if self._closed:
                raise CancelledError
            if not self._process:
                self._spawn()

    def _spawn(self) -> None:
        environment = {
            "OMP_NUM_THREADS": "1",
            **os.environ,
            "PYTORCH_JIT": "0",
            "PYTHONDONTWRITEBYTECODE": "1",
            "NVIDIA_TF32_OVERRIDE": "0",
            # Blocks from glibc's per-thread cache would escape the poisoning of new memory.
            "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
            **self.environment,
        }
        (their_in, our_out), (our_in, their_out) = os.pipe(), os.pipe()
        self._pipes = open(our_out, "wb", 0), open(our_in, "rb", 0)  # noqa: SIM115
        command = [
            *self.wrapper,
            self.python,
            str(LAUNCHER),
            f"{self.framework}_side",
            str(their_in),
            str(their_out),
        ]
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                cwd=self._folder.name,
                pass_fds=(their_in, their_out),
            )
        os.close(their_in)
        os.close(their_out)

    def start(self) -> None:
        with self._lock:
            if self._ready:
                return
            # Under some kernels' random addresses, the sanitizer starts only most of the time.
            for tries_left in reversed(range(4 if "ASAN_OPTIONS" in self.environment else 1)):
                self.spawn()
                try:
                    self.version = self._exchange("start", self.setup, _START_SECONDS)["version"]
                    break
                except CallFailed as error:
                    self.stop()
                    if not tries_left or error.kind != "crash":
                        raise
            self._ready = True

    @property
    def running(self) -> bool:
        return self._ready

    def take_log(self) -> str:
        """What the process has printed since the last time."""
        with self._log.open("rb") as log:
            log.seek(self._taken)
            text = log.read()
        self._taken += len(text)
        return text.decode(errors="replace")

    def ask(self, action: str, patience: float = math.inf, **arguments: Any) -> dict[str, Any]:
        """``patience`` shortens the timeout."""
        with self._lock:
            self.start()
            return self._exchange(action, arguments, min(self.timeout, patience))

    def _exchange(self, action: str, arguments: dict[str, Any], timeout: float) -> dict[str, Any]:
        assert self._process
        path = Path(self._folder.name, "message.npz")
        store.save(path, (action, arguments))
        seen = self._log.stat().st_size
        requests, replies = self._pipes
        with contextlib.suppress(BrokenPipeError):
            requests.write(json.dumps(str(path)).encode() + b"\n")
        if not select.select([replies], [], [], timeout)[0]:
            self.stop()
            raise CallFailed("hang", f"no answer within {timeout:g} s (see --timeout)")
        if not replies.read(1):
            status = self._process.wait()
            self.stop()
            if self._closed:
                raise CancelledError
            log = self._log.read_bytes()[seen if self.version else 0 :].decode(errors="replace")
            raise CallFailed("crash", _death(status, log), log[-6000:])
        reply: dict[str, Any] = store.load(path)
        if "error" in reply:
            if re.search(r"CUDA error|cudaError|illegal memory access", reply["error"]):
                self.stop()  # the CUDA context stays broken
            message = gist(reply["error"], reply["kind"]) + self._place(reply["trace"])
            raise CallFailed(reply["kind"], message, reply["trace"])
        return reply

    def _place(self, trace: str) -> str:
        """The innermost line of the user's Python in a traceback."""
        frames = re.findall(f'File "{re.escape(self.setup["path"])}/(.*)", line (\\d+)', trace)
        frames = [frame for frame in frames if not frame[0].endswith("_runtime.py")]
        return " (at {}:{})".format(*frames[-1]) if frames else ""

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            for pipe in self._pipes:
                pipe.close()
        self._process, self._ready = None, False

    def close(self) -> None:
        self._closed = True
        if process := self._process:
            process.kill()
        with self._lock:
            self.stop()
            self._folder.cleanup()


def _death(status: int, log: str) -> str:
    how = f"exited with status {status}"
    if status < 0:
        how = f"was killed by {signal.Signals(-status).name}"
    said = log.partition("Fatal Python error")[0]
    if "what():" in said:
        said = said.rpartition("what():")[2]
    elif "Error Message Summary:" not in said:
        said = "\n".join(said.strip().splitlines()[-1:])
    return f"the process {how}. {gist(said)}".strip()
