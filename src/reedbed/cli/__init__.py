"""The `reedbed` command."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from traceback import walk_stack
from typing import Annotated

import typer

import reedbed
from reedbed.cli import _demo as demo

GROUPS = {
    "labels": ("Find and repair flipped labels in a training table.", ["labels"]),
    "profiler": ("Learn to name devices from their traffic.", ["profiler"]),
    "sensors": ("Decide which readings are credible, in files or on MQTT.", ["sensors", "gateway"]),
    "traffic": (
        "Make a packet capture safe to publish.",
        ["captures", "features", "disguise", "audit"],
    ),
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"reedbed {reedbed.__version__}")
        raise typer.Exit


def _root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Make IoT data fit to use and to share. New here? Run: reedbed demo"""


def build_app(arguments: Sequence[str] | None = None) -> typer.Typer:
    """Build the command tree. Given `arguments`, only the group that they name is filled in."""
    app = typer.Typer(
        name="reedbed",
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.registered_commands += demo.app.registered_commands
    for name, (purpose, modules) in GROUPS.items():
        group = typer.Typer(help=purpose, no_args_is_help=True)
        for module in modules if arguments is None or name in arguments[:1] else ():
            commands = import_module(f"{__name__}._{module}").app
            group.registered_commands += commands.registered_commands
        app.add_typer(group, name=name)
    return app


def _let_ctrl_c_end_reads() -> None:
    """Importing polars makes a blocked read resume after Ctrl-C, so import it and undo that."""
    if hasattr(signal, "siginterrupt"):
        import_module("polars")
        signal.siginterrupt(signal.SIGINT, True)


class _NotForNumba:
    """numba imports these if it can, which takes a fifth of the start. No kernel needs them."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in ("scipy.linalg", "cffi", "coverage"):
            callers = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(None))
            if any(caller.startswith("numba.") for caller in callers):
                raise ModuleNotFoundError(name=name)


def _hang_up(*_: object) -> None:
    """The terminal and the shell may each send one, and the second must not stop the clean-up."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    """Run the command. Settings that affect the whole process belong here, not in the library."""
    # Ending as for Ctrl-C lets unfinished outputs be removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup.
        signal.signal(signal.SIGHUP, _hang_up)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a letter of some name.
        sys.stdout.reconfigure(errors="backslashreplace")
    # The jobs run their own threads. These would spin beside them, and stall on a busy machine.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if cache := os.environ.get("REEDBED_CACHE"):
        os.environ["NUMBA_CACHE_DIR"] = cache
    # Imports make many objects and no garbage; sweeping them, again at exit, only costs time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.meta_path.insert(0, _NotForNumba)
    # glibc keeps twice the largest block that it has freed, of those under 32 MB. With less, each
    # piece of an input would give its buffers back, and the next would fault them in again.
    bytes(30 << 20)
    if any(word == "-" or word.endswith("=-") for word in sys.argv):  # It reads standard input.
        _let_ctrl_c_end_reads()
    # Shell completion passes no arguments, and needs the whole tree.
    build_app(sys.argv[1:] or None)(prog_name="reedbed")
