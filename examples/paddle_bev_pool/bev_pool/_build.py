"""Compiles the sources that ``build.json`` lists and registers their operators with Paddle.

The first import compiles; later ones find the library in a cache that is keyed by content.
Running this file builds ahead of time and prints the library's path. It reads ``CXX``,
``CUDA_HOME``, ``PADDLE_CUDA_ARCH_LIST``, ``MAX_JOBS`` and ``PORTER_CACHE``.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
FORMAT = 1
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*(?:["<]([^">\n]+)|\w)', re.MULTILINE)
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
_CUDA_LIBRARY = re.compile(r"cublasLt|cublas|cufft|curand|cusolver|cusparse|cudnn|nvrtc|nccl")
_ERROR = re.compile(r"\berror\b[^:\n]{0,12}:|undefined reference|multiple definition|fatal +:")


class BuildError(RuntimeError):
    """The message holds the compiler's first error, and ``log`` all that it printed."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


@dataclass(frozen=True)
class Unit:
    """One source file and how to compile it. Paths are relative to the build's root folder."""

    source: str
    command: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()


def jobs() -> int:
    wanted = os.environ.get("MAX_JOBS", "")
    if wanted.isdigit():
        return max(1, int(wanted))
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1


_slots = threading.Semaphore(jobs())


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "porter"
    return Path(os.environ.get("PORTER_CACHE") or default).absolute() / f"v{FORMAT}"


@contextlib.contextmanager
def locked(entry: Path) -> Iterator[None]:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{entry}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(
    name: str, make: Callable[[Path], object], checksum: Callable[[Path], str] = file_digest
) -> Path:
    """The cache entry ``name``, which ``make`` writes if it is absent or damaged."""
    entry = cache_folder() / name
    record, partial = Path(f"{entry}.sum"), Path(f"{entry}.partial")
    with locked(entry):
        with contextlib.suppress(OSError):
            if record.read_bytes() == checksum(entry).encode():
                return entry
        try:
            make(partial)
            if entry.is_dir():
                shutil.rmtree(entry)
            partial.replace(entry)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            partial.unlink(missing_ok=True)
        record.write_text(checksum(entry))
    return entry


def run(command: Sequence[str], folder: Path, failure: str) -> str:
    with _slots:
        done = subprocess.run(
            command, cwd=folder, capture_output=True, env={**os.environ, "LC_ALL": "C"}
        )
    log = (done.stderr + done.stdout).decode(errors="replace")
    if done.returncode:
        lines = log.splitlines() or [f"{command[0]} ended with status {done.returncode}"]
        first = next((i for i, line in enumerate(lines) if _ERROR.search(line)), 0)
        quoted = [line for line in lines[first + 1 : first + 3] if line.startswith(" ")]
        shown = "\n".join(line[:400] for line in [lines[first], *quoted])
        raise BuildError(f"{failure}:\n{shown}", f"{shlex.join(command)}\n{log}")
    return log


def compiler() -> list[str]:
    command = shlex.split(os.environ.get("CXX") or "g++")
    if not shutil.which(command[0]):
        raise BuildError(f"The C++ compiler {command[0]} was not found. Install g++, or set CXX.")
    return command


@functools.cache
def tool_version(program: str) -> str:
    return run([program, "--version"], HERE, f"{program} does not run")


@functools.cache
def cuda_home() -> Path:
    given = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    on_path = shutil.which("nvcc")
    homes = [Path(on_path).resolve().parent.parent] if on_path else []
    for home in [Path(given)] if given else [*homes, Path("/usr/local/cuda")]:
        if (home / "bin/nvcc").is_file() and (home / "include/cuda_runtime.h").is_file():
            return home
    raise BuildError("No CUDA toolkit was found. Install one, or set CUDA_HOME.")


def cuda_includes() -> list[str]:
    """The toolkit's headers, for the host compiler. CUDA 13 keeps thrust in ``cccl``."""
    folders = [cuda_home() / "include", cuda_home() / "include/cccl"]
    return [
        f"-isystem{folder}" for folder in folders if folder.is_dir() and cuda_home().name != "usr"
    ]


@functools.cache
def gpus() -> list[tuple[str, int]]:
    """The name and compute capability (90 for 9.0) of each visible card."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    cards, name = [], ctypes.create_string_buffer(256)
    for index in range(count.value):
        driver.cuDeviceGetName(name, len(name), index)
        driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), index)
        cards.append((name.value.decode(), major.value * 10 + minor.value))
    return cards


def nvcc() -> list[str]:
    """The compiler, set up for the listed architectures, or else for this machine's cards."""
    listed = re.findall(r"\d+\.?\d", os.environ.get("PADDLE_CUDA_ARCH_LIST", ""))
    wanted = {int(item.replace(".", "")) for item in listed} or {card[1] for card in gpus()}
    targets = [f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in sorted(wanted)]
    host = ["-ccbin", compiler()[-1], "-Xcompiler=-fPIC", "--expt-relaxed-constexpr"]
    program = str(cuda_home() / "bin/nvcc")
    release = re.search(r"release (\d+)", tool_version(program))
    if release and int(release[1]) >= 13:  # else one file cannot launch another's kernel templates
        host += [
            "-static-global-template-stub=false",
            "--device-entity-has-hidden-visibility=false",
        ]
    return [program, *host, *(targets or ["-arch=all-major"])]


def library_flags(root: Path, units: Sequence[Unit], given: Sequence[str], cuda: bool) -> list[str]:
    """The ``given`` libraries, and with ``cuda`` those of the toolkit whose headers are included.

    One that this machine lacks is passed over, and so fails the link only if it is called.
    """
    headers = {name for u in units for name in included(root, u.source, u.include_dirs)[1] if cuda}
    hosted = (_CUDA_LIBRARY.match(name) for name in sorted(headers) if "_kernel" not in name)
    folders = [Path(flag[2:]) for flag in given if flag.startswith("-L")]
    toolkit = [cuda_home() / "lib64", cuda_home() / "lib"] if cuda else []
    toolkit += [p for entry in sys.path if cuda for p in Path(entry).glob("nvidia/*/lib")]
    flags = [flag for each in folders for flag in (f"-L{each}", f"-Wl,-rpath,{each}")]
    for flag in dict.fromkeys([*given, *(f"-l{match[0]}" for match in hosted if match)]):
        if not flag.startswith("-"):
            flags += [flag, f"-Wl,-rpath,{os.path.dirname(flag)}"]
        elif flag.startswith("-l") and (cuda or not _CUDA_LIBRARY.match(flag[2:])):
            found = [path for each in toolkit for path in sorted(each.glob(f"lib{flag[2:]}.so*"))]
            if found:
                flags += [str(found[0]), f"-Wl,-rpath,{found[0].parent}"]
            elif _can_link(flag, *(f"-L{each}" for each in [*folders, *toolkit])):
                flags.append(flag)
    return flags


@functools.cache
def _can_link(*flags: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [*compiler(), "-shared", *flags]
        return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


def included(root: Path, source: str, include_dirs: Sequence[str]) -> tuple[set[str], set[str]]:
    """The files that ``source`` may read, itself included, and the headers found elsewhere."""
    files, foreign, pending = {source}, set(), [source]
    while pending:
        current = pending.pop()
        folders = [os.path.dirname(current), *include_dirs]
        for match in _INCLUDE.finditer((root / current).read_bytes().removeprefix(b"\xef\xbb\xbf")):
            if match[1]:
                name = os.fsdecode(match[1])
                paths = [root / folder / name for folder in folders]
                found = {os.path.relpath(path, root) for path in paths if os.path.isfile(path)}
                if not found:
                    foreign.add(name)
            else:  # a macro names the header, so it could be any
                paths = [path for folder in folders for path in (root / folder).rglob("*")]
                found = {os.path.relpath(path, root) for path in paths if path.suffix in _HEADERS}
            pending += found - files
            files |= found
    return files, foreign


def unit_key(root: Path, unit: Unit, identity: str) -> str:
    if not (root / unit.source).is_file():
        raise BuildError(f"The source file {unit.source} is missing.")
    files, _ = included(root, unit.source, unit.include_dirs)
    contents = [(name, file_digest(root / name)) for name in sorted(files)]
    return digest(identity, tool_version(unit.command[0]), unit, contents)


def compile_unit(
    root: Path, unit: Unit, identity: str, starting: Callable[[Unit], Sequence[str]]
) -> Path:
    """The object file. ``starting`` runs on a cache miss and may return flags that save time."""

    def make(target: Path) -> None:
        folders = [f"-I./{folder}" for folder in unit.include_dirs]
        command = [*unit.command, *folders, "-c", f"./{unit.source}", "-o", str(target)]
        if shortcut := starting(unit):
            flags = next(i for i, word in enumerate(command) if word.startswith("-"))
            with contextlib.suppress(BuildError):
                run([*command[:flags], *shortcut, *command[flags:]], root, "")
                return
        run(command, root, f"{unit.source} does not compile")

    return cached(f"objects/{unit_key(root, unit, identity)}.o", make)


def compile_units(
    root: Path, units: Sequence[Unit], identity: str, starting: Callable[[Unit], Sequence[str]]
) -> list[Path]:
    pool = ThreadPoolExecutor(jobs())
    try:
        return list(pool.map(lambda unit: compile_unit(root, unit, identity, starting), units))
    finally:
        pool.shutdown(cancel_futures=True)


def link(objects: Sequence[Path], flags: Sequence[str]) -> Path:
    command = [*compiler(), "-shared", *map(str, objects), *flags]
    return cached(
        f"libraries/{digest(command)}.so",
        lambda target: run([*command, "-o", str(target)], HERE, "The library does not link"),
    )


@dataclass(frozen=True)
class Paddle:
    """An installed Paddle, as far as a compiler needs to know it."""

    root: Path
    version: str
    with_cuda: bool
    identity: str

    @classmethod
    def at(cls, root: Path) -> Paddle:
        text = (root / "version/__init__.py").read_text(encoding="utf-8")
        fields = dict(re.findall(r"^(\w+)\s*=\s*['\"](.*)['\"]", text, re.MULTILINE))
        with_cuda = fields.get("cuda_version", "False") != "False"
        return cls(root, fields["full_version"], with_cuda, digest(text))

    def compile_flags(self) -> list[str]:
        return [
            *("-std=c++17", "-DPADDLE_NO_PYTHON", "-DPADDLE_WITH_CUSTOM_KERNEL"),
            *("-isystem", f"{self.root}/include", "-isystem", f"{self.root}/include/third_party"),
        ]

    def lean_flags(self) -> list[str]:
        """Leaves out the headers for writing graph passes, a third of the time for each file."""
        text = (self.root / "include/paddle/extension.h").read_text(encoding="utf-8")
        lean = re.sub(r"#include .*/pir/.*", "", text)
        name = f"headers/{digest(lean)}/paddle/extension.h"
        header = cached(name, lambda target: target.write_text(lean, encoding="utf-8"))
        return [] if lean == text else [f"-I{header.parent.parent}"]

    def link_flags(self) -> list[str]:
        """A missing definition fails here, and not by killing the process at the first call."""
        names = ("base/libpaddle", "libs/libphi", "libs/libphi_core", "libs/libphi_gpu")
        paths = [self.root / f"{name}.so" for name in (*names, "libs/libcommon")]
        return [
            *("-Wl,--no-undefined", "-Wl,--no-as-needed", "-pthread"),
            *(f"-L{self.root}/{folder}" for folder in ("base", "libs")),
            *(f"-Wl,-rpath,{self.root}/{folder}" for folder in ("base", "libs")),
            *(f"-l:{path.name}" for path in paths if path.is_file()),
            "-Wl,--as-needed",
        ]


def installed_paddle() -> Paddle:
    spec = importlib.util.find_spec("paddle")
    if spec is None or spec.origin is None:
        raise BuildError("Paddle is not installed. Install paddlepaddle or paddlepaddle-gpu.")
    return Paddle.at(Path(spec.origin).parent)


def read_plan(package: Path) -> dict:
    path = package / "build.json"
    try:
        plan = json.loads(path.read_text(encoding="utf-8-sig"))
        if plan["format"] > FORMAT:
            raise BuildError(f"{path} has format {plan['format']}; only {FORMAT} is understood.")
        for unit in [*(plan["cuda"] or ()), *(plan["cpu"] or ())]:
            unit["source"] = os.path.normpath(unit["source"])
            unit["include_dirs"] = ("csrc", *unit.get("include_dirs", ()))
            unit["flags"] = [*unit.get("flags", ()), *(f"-D{d}" for d in unit.get("defines", ()))]
        plan["link_flags"] = [*plan.get("link_flags", ())]
        return {key: plan[key] for key in ("name", "operators", "cuda", "cpu", "link_flags")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BuildError(f"{path} is damaged: {error!r}") from None


def _announce(unit: Unit) -> Sequence[str]:
    print(f"compiling {unit.source}\n", end="", file=sys.stderr, flush=True)
    return ()


def build(
    package: Path, paddle: Paddle, starting: Callable[[Unit], Sequence[str]] = _announce
) -> Path:
    plan = read_plan(package)
    cuda = bool(paddle.with_cuda and plan["cuda"])
    if not cuda and not plan["cpu"]:
        raise BuildError(f"{plan['name']} has CUDA kernels only. Install paddlepaddle-gpu.")
    host, libraries = [*compiler(), "-fPIC"], paddle.link_flags()
    common = ["-O2", *paddle.compile_flags()]
    if cuda:
        host += cuda_includes()
        common.append("-DPADDLE_WITH_CUDA")
        libraries += [f"-L{cuda_home()}/lib64", f"-L{cuda_home()}/lib", "-lcudart_static"]
        libraries += ["-ldl", "-lrt"]
    units = []
    for unit in plan["cuda" if cuda else "cpu"]:
        tool = nvcc() if unit["source"].endswith(".cu") else host
        units.append(Unit(unit["source"], (*tool, *common, *unit["flags"]), unit["include_dirs"]))
    if any("-fopenmp" in flag for unit in units for flag in unit.command):
        libraries.append("-fopenmp")
    libraries += library_flags(package, units, plan["link_flags"], cuda)
    lean = paddle.lean_flags()
    objects = compile_units(package, units, paddle.identity, lambda unit: [*starting(unit), *lean])
    return link(objects, libraries)


def prebuilt_path(paddle: Paddle) -> Path:
    """Where an installation keeps the library for these sources and this Paddle."""
    files = sorted(
        path for path in [HERE / "build.json", *HERE.glob("csrc/**/*")] if path.is_file()
    )
    contents = [(path.relative_to(HERE).as_posix(), file_digest(path)) for path in files]
    return HERE / f"operators-{digest(paddle.identity, contents)}.so"


def library_path() -> Path:
    """The shared library with the operators, compiled now if need be."""
    paddle = installed_paddle()
    prebuilt = prebuilt_path(paddle)
    return prebuilt if prebuilt.is_file() else build(HERE, paddle)


@functools.cache
def load_library() -> None:
    """Registers the operators with Paddle, once."""
    importlib.import_module("zlib")  # Paddle 2.6 can crash if it loads before zlib does
    import paddle

    path = str(library_path())
    with contextlib.suppress(OSError):
        ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
        return
    known = paddle.base.framework.OpProtoHolder.instance().op_proto_map
    if taken := [name for name in read_plan(HERE)["operators"] if name in known]:
        raise ImportError(
            f"Paddle already has an operator named {taken[0]}, and a second one would abort the "
            "process. Import only one version of this package."
        )
    paddle.utils.cpp_extension.extension_utils.load_op_meta_info_and_register_op(path)


if __name__ == "__main__":
    try:
        print(library_path())
    except BuildError as failure:
        sys.exit(str(failure))
