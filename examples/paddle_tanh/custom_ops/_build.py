"""Compiles the sources that ``build.json`` lists and registers their operators with Paddle.

The first import compiles; later ones find the library in a cache that is keyed by content.
Running this file builds ahead of time and prints the library's path. It reads ``CXX``,
``CUDA_HOME``, ``PADDLE_CUDA_ARCH_LIST``, ``MAX_JOBS`` and ``PORTER_CACHE``.
"""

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
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
FORMAT = 1
_INCLUDE = re.compile(rb'#\s*include\s*(?:["<](?:[^">\n]*/)?([^">\n]+)|\w)')
_ERROR = re.compile(r".*(\berror\b[^:\n]{0,12}:|undefined ref|multiple def|fatal +:).*(\n .*){0,2}")


class BuildError(RuntimeError):
    """The message holds the compiler's first error, and ``log`` all that it printed."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "porter"
    return Path(os.environ.get("PORTER_CACHE") or default).absolute() / f"v{FORMAT}"


def cached(name: str, make: Callable[[Path], object], checksum: Callable = file_digest) -> Path:
    """The cache entry ``name``, which ``make`` writes if it is absent or damaged."""
    entry = cache_folder() / name
    entry.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{entry}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with contextlib.suppress(OSError):
            if Path(f"{entry}.sum").read_bytes() == checksum(entry).encode():
                return entry
        make(partial := Path(f"{entry}.partial"))
        shutil.rmtree(entry, ignore_errors=True)
        Path(f"{entry}.sum").write_text(checksum(partial.replace(entry)))
    return entry


def run(command: Sequence[str], folder: Path, failure: str) -> str:
    english = os.environ | {"LC_ALL": "C"}
    done = subprocess.run(command, cwd=folder, capture_output=True, env=english)
    log = (done.stderr + done.stdout).decode(errors="replace")
    if done.returncode:
        first = _ERROR.search(re.sub(r"(.{400}).+", r"\1", log))
        shown = first[0] if first else log[:400] or f"status {done.returncode}"
        raise BuildError(f"{failure}:\n{shown}", f"{shlex.join(command)}\n{log}")
    return log


def jobs() -> int:
    wanted = os.environ.get("MAX_JOBS", "")
    return max(1, int(wanted)) if wanted.isdigit() else len(os.sched_getaffinity(0))


def compiler() -> list[str]:
    command = shlex.split(os.environ.get("CXX") or "g++")
    if not shutil.which(command[0]):
        raise BuildError(f"The C++ compiler {command[0]} was not found. Install g++, or set CXX.")
    return command


@functools.cache
def version(program: str) -> str:
    return run([program, "--version"], HERE, f"{program} does not run")


def cuda_home() -> Path:
    on_path = Path(shutil.which("nvcc") or "/").resolve().parent.parent
    given = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    for home in [Path(given)] if given else [on_path, Path("/usr/local/cuda")]:
        if (home / "bin/nvcc").is_file() and (home / "include/cuda_runtime.h").is_file():
            return home
    raise BuildError("No CUDA toolkit was found. Install one, or set CUDA_HOME.")


def cuda_includes() -> list[str]:
    """The toolkit's headers, for the host compiler. CUDA 13 keeps thrust in ``cccl``."""
    return [f"-isystem{cuda_home()}/include{f}" for f in ("", "/cccl") if cuda_home().name != "usr"]


def nvcc() -> list[str]:
    """The compiler, set up for the listed architectures, or else for this machine's cards."""
    listed = re.findall(r"\d+\.?\d", os.environ.get("PADDLE_CUDA_ARCH_LIST", ""))
    query = "nvidia-smi --query-gpu=compute_cap --format=csv,noheader"
    cards = listed or re.findall(r"(?m)^\d+\.\d$", subprocess.getoutput(query))
    wanted = sorted({card.replace(".", "") for card in cards})
    flags = [f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in wanted]
    flags = [*(flags or ["-arch=all-major"]), "-Xcompiler=-fPIC", "--expt-relaxed-constexpr"]
    program = str(cuda_home() / "bin/nvcc")
    # From CUDA 13 on, one file could not otherwise launch another's kernel templates.
    if re.search(r"release (1[3-9]|[2-9]\d)", version(program)):
        flags += ["-static-global-template-stub=false"]
        flags += ["--device-entity-has-hidden-visibility=false"]
    return [program, "-ccbin", compiler()[-1], *flags]


def paddle_flags(paddle: Path) -> list[str]:
    folders = ("-isystem", f"{paddle}/include", "-isystem", f"{paddle}/include/third_party")
    return ["-std=c++17", "-DPADDLE_NO_PYTHON", "-DPADDLE_WITH_CUSTOM_KERNEL", *folders]


def paddle_libraries(paddle: Path) -> list[str]:
    """A missing definition fails the link, and does not kill the process at the first call."""
    flags = ["-pthread", "-Wl,--no-undefined", "-Wl,--no-as-needed"]
    for path in sorted(paddle.glob("[bl]*/lib*.so")):
        if path.stem in ("libpaddle", "libphi", "libphi_core", "libphi_gpu", "libcommon"):
            flags += [f"-L{path.parent}", f"-Wl,-rpath,{path.parent}", f"-l:{path.name}"]
    return [*flags, "-Wl,--as-needed"]


def link(objects: Sequence[Path], flags: Sequence[str]) -> Path:
    command = [*compiler(), "-shared", *map(str, objects), *flags, "-o"]
    name = f"libraries/{digest(command)}.so"
    return cached(name, lambda to: run([*command, str(to)], HERE, "The library does not link"))


def read_plan(package: Path) -> dict:
    try:
        plan = json.loads((package / "build.json").read_bytes())
        if plan["format"] > FORMAT:
            raise ValueError(f"it has format {plan['format']}; only {FORMAT} is understood")
        for unit in [*(plan["cuda"] or ()), *(plan["cpu"] or ())]:
            unit["include_dirs"] = ("csrc", *unit.get("include_dirs", ()))
            unit["flags"] = [*unit.get("flags", ()), *(f"-D{d}" for d in unit.get("defines", ()))]
        return {"link_flags": [], **plan}
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise BuildError(f"{package / 'build.json'} cannot be used: {error!r}") from None


def sources(package: Path) -> dict[str, bytes]:
    paths = (path for path in sorted(package.glob("csrc/**/*")) if path.is_file())
    return {str(path.relative_to(package)): path.read_bytes() for path in paths}


def seen(source: str, files: dict[str, bytes]) -> list[str]:
    """The files that ``source`` may read. Where a macro names a header, it could be any."""
    found = [os.path.normpath(source)]
    for current in found:
        names = set(map(os.fsdecode, _INCLUDE.findall(files.get(current, b""))))
        found += [f for f in files if names & {"", os.path.basename(f)} and f not in found]
    return found


def build(package: Path, paddle: Path, cuda: bool, announce: Callable = sys.stderr.write) -> Path:
    """``cuda`` says that the Paddle in the folder ``paddle`` has it."""
    plan, files = read_plan(package), sources(package)
    cuda = cuda and bool(plan["cuda"])
    if not (units := plan["cuda" if cuda else "cpu"]):
        raise BuildError(f"{plan['name']} has CUDA kernels only. Install paddlepaddle-gpu.")
    host = [*compiler(), "-fPIC", *(cuda_includes() if cuda else ())]
    common = ["-O2", *paddle_flags(paddle), *["-DPADDLE_WITH_CUDA"] * cuda]
    # Paddle's headers for writing graph passes would take a third of the time for each file.
    lean = re.sub(rb"#include .*/pir/.*", b"", (paddle / "include/paddle/extension.h").read_bytes())
    header = cached(f"headers/{digest(lean)}/paddle/extension.h", lambda to: to.write_bytes(lean))
    identity, device = file_digest(paddle / "version/__init__.py"), nvcc() if cuda else host

    def compiled(unit: dict) -> Path:
        source = unit["source"]
        command = [*(device if source.endswith(".cu") else host), f"-I{header.parents[1]}", *common]
        command += [*unit["flags"], *(f"-I./{each}" for each in unit["include_dirs"])]
        command += ["-c", f"./{source}", "-o"]
        contents = [(name, files.get(name)) for name in seen(source, files)]

        def make(target: Path) -> None:
            announce(f"compiling {source}\n")
            run([*command, str(target)], package, f"{source} does not compile")

        return cached(f"objects/{digest(identity, version(command[0]), command, contents)}.o", make)

    flags = [f"-L{cuda_home()}/{folder}" for folder in ("lib64", "lib") if cuda]
    flags += ["-lcudart_static", "-ldl", "-lrt"] * cuda
    with ThreadPoolExecutor(jobs()) as pool:
        return link(list(pool.map(compiled, units)), [*paddle_libraries(paddle), *flags])


def installed_paddle() -> Path:
    if not (spec := importlib.util.find_spec("paddle")) or not spec.origin:
        raise BuildError("Paddle is not installed. Install paddlepaddle or paddlepaddle-gpu.")
    return Path(spec.origin).parent


def prebuilt_path() -> Path:
    """Where an installation keeps the library for these sources and this Paddle."""
    identity = file_digest(installed_paddle() / "version/__init__.py")
    return HERE / f"operators-{digest(identity, read_plan(HERE), sources(HERE))}.so"


def library_path() -> Path:
    """The shared library with the operators, compiled now if need be."""
    paddle, prebuilt = installed_paddle(), prebuilt_path()
    cuda = re.search(rb"(?m)^cuda_version\s*=\s*.\d", (paddle / "version/__init__.py").read_bytes())
    return prebuilt if prebuilt.is_file() else build(HERE, paddle, bool(cuda))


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
        # A second registration would abort the process.
        raise ImportError(f"Paddle already has an operator named {taken[0]}. Import one version.")
    paddle.utils.cpp_extension.extension_utils.load_op_meta_info_and_register_op(path)


if __name__ == "__main__":
    try:
        print(library_path())
    except BuildError as failure:
        sys.exit(str(failure))
