"""The command line: parses arguments, calls the library and shows the result."""

from __future__ import annotations

import atexit
import gc
import json
import os
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from porter import __version__, api, progress
from porter.build.cache import cache
from porter.build.doctor import doctor
from porter.diagnostics import PorterError
from porter.emit.summary import as_json, shortened, summary
from porter.verify.commands import register

_PAUSE = 10  # seconds before a conversion counts as long
app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


class Autograd(str, Enum):
    auto = "auto"
    pylayer = "pylayer"


class Target(str, Enum):
    package = "package"
    paddle3d = "paddle3d"


Source = Annotated[Path, typer.Argument(metavar="SRC", help="The folder of the torch extension.")]
AutogradOption = Annotated[
    Autograd, typer.Option(help="auto makes native operators where it can; pylayer never does.")
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Port just this operator or extension. Repeatable."),
]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show every function and every diagnostic.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"porter {__version__}")
        raise typer.Exit


@app.callback()
def _porter(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Turns a PyTorch C++/CUDA extension into PaddlePaddle operators, and proves parity."""


@app.command()
def inspect(
    source: Source,
    json_output: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    autograd: AutogradOption = Autograd.auto,
    only: Only = None,
    verbose: Verbose = False,
) -> None:
    """Show what is there and what is portable. Writes nothing."""
    with progress.shown(_PAUSE):
        manifest = api.inspect(source, autograd=autograd.value, only=only or ())
    if json_output:
        print(json.dumps(as_json(manifest), indent=1))
    else:
        print(*summary(manifest, verbose), sep="\n")
    raise typer.Exit(0 if manifest.complete else 1)


@app.command()
def convert(
    source: Source,
    out: Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The port's folder.")],
    check: Annotated[bool, typer.Option("--check", help="Only fail if OUT is stale.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite hand edits.")] = False,
    autograd: AutogradOption = Autograd.auto,
    target: Annotated[
        Target, typer.Option(help="With paddle3d, OUT is a Paddle3D checkout.")
    ] = Target.package,
    cmake: Annotated[
        bool, typer.Option("--cmake", help="Add a CMakeLists.txt, for serving from C++.")
    ] = False,
    only: Only = None,
    verbose: Verbose = False,
) -> None:
    """Write the Paddle port of an extension."""
    with progress.shown(_PAUSE):
        result = api.convert(
            source,
            out,
            autograd=autograd.value,
            target=target.value,
            only=only or (),
            check=check,
            force=force,
            cmake=cmake,
        )
    listed = ", ".join if verbose else shortened
    print(*summary(result.manifest, verbose), sep="\n")
    for offer in result.manifest.offers if target == Target.paddle3d else ():
        call = f"{result.folder.name}.{offer.name}({', '.join(offer.signature)})"
        print(f"After `from paddle3d.ops import {result.folder.name}`, call {call}.")
    if result.edited:
        print(f"Kept the hand edits in {listed(result.edited)}.")
    if not result.changed:
        print(f"{out} is up to date.")
    elif check:
        print(f"{out} is stale. Converting again would change {listed(result.changed)}.")
    else:
        print(f"Wrote {len(result.changed)} files in {out}.")
    raise typer.Exit(0 if result.complete and not (check and result.changed) else 1)


register(app)
app.command()(doctor)
app.command()(cache)


def main() -> None:
    gc.set_threshold(50_000)  # syntax trees live long, and the default walks them again and again
    atexit.register(gc.freeze)  # and once more at the end
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a name that the terminal cannot show is no error
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="porter")
    except PorterError as error:
        print(f"error: {error.message}\n{error.remedy}".strip(), file=sys.stderr)
        sys.exit(error.status)
    except Exception as error:
        if os.environ.get("PORTER_DEBUG"):
            raise
        remedy = "Set PORTER_DEBUG=1 for the traceback, and please report it."
        print(f"error: porter failed unexpectedly: {error!r}\n{remedy}", file=sys.stderr)
        sys.exit(2)
