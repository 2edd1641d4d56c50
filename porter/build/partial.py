"""Builds a library with some units left out. A call into one of those throws."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from porter.build import builder, emulation, staging
from porter.build.builder import BuildError, Unit
from porter.build.staging import NeedsGpu
from porter.resources import render

REGISTRATION = re.compile(rb"PYBIND11_MODULE|TORCH_LIBRARY|RegisterOperators|PyInit_|PD_BUILD_OP")
Starting = Callable[[Unit], Sequence[str]]


def compile_for_cpu(
    root: Path, units: Sequence[Unit], identity: str, starting: Starting
) -> tuple[dict[Unit, Path], list[str]]:
    """The objects, and a sentence on each unit that has none because it needs a GPU."""

    def attempt(unit: Unit) -> Path | str:
        def judge(verdict: Path) -> None:
            verdict.write_text("")
            try:
                with emulation.limits_explained():
                    builder.compile_unit(root, unit, identity, starting)
            except NeedsGpu as error:
                if REGISTRATION.search((root / unit.source).read_bytes()):
                    raise
                verdict.write_text(str(error).partition("\n")[0], encoding="utf-8")

        key = builder.unit_key(root, unit, identity)
        reason = builder.cached(f"verdicts/{key}", judge).read_text(encoding="utf-8")
        return reason or builder.compile_unit(root, unit, identity, starting)

    pool = ThreadPoolExecutor(builder.jobs())
    try:
        results = dict(zip(units, pool.map(attempt, units), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    objects = {unit: result for unit, result in results.items() if isinstance(result, Path)}
    return objects, [result for result in results.values() if isinstance(result, str)]


def link(objects: Sequence[Path], flags: Sequence[str], reasons: Sequence[str]) -> Path:
    """With ``reasons`` for missing units, whatever is undefined throws them when it is called."""
    if not reasons:
        return builder.link(objects, flags)

    def list_missing(target: Path) -> None:
        log = ""
        try:
            builder.link(objects, [*flags, "-Wl,--no-undefined", "-Wl,--no-demangle"])
        except BuildError as error:
            log = error.log
        symbols = set(re.findall(r"undefined reference to `(?!_?Py)(\w+)'", log))
        target.write_text("\n".join(sorted(symbols)))

    missing = builder.cached(f"verdicts/{builder.digest(objects, flags)}", list_missing).read_text()
    reason = list(" ".join(reasons).encode())
    text = render("package/left_out.cc.j2", symbols=missing.split(), reason=reason)
    unit = Unit("left_out.cc", (*builder.compiler(), "-fPIC"))
    stand_ins = builder.compile_unit(
        staging.stage({unit.source: text.encode()}), unit, "", lambda _: ()
    )
    return builder.link([*objects, stand_ins], flags)
