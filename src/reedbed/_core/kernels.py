"""The `kernel` decorator: numba's `njit`, compiled once per installation."""

import builtins
import getpass
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast, overload

import numba
import platformdirs
from numba.core import caching, event
from numba.core.environment import Environment
from numba.core.runtime import rtsys

from reedbed._core.progress import track

Function = TypeVar("Function", bound=Callable[..., Any])

_sources_by_module: dict[str, set[str]] = {}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Function | None = None, /, **options: Any) -> Any:
    """Compile a function to machine code that releases the GIL. `options` go to `numba.njit`."""
    if function is None:
        return lambda function: _compile_lazily(function, options)
    return _compile_lazily(function, options)


def _compile_lazily(function: Function, options: dict[str, Any]) -> Function:
    dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    if root := _cache_root():
        dispatcher._cache = _Cache(function, root / _fingerprint(function))
    return cast("Function", dispatcher)


class _Entries(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, compiled: object) -> tuple[object, ...]:
        *entry, callee_environments = super().reduce(compiled)
        return *entry, tuple(map(_without_globals, callee_environments))


def _without_globals(environment: Any) -> object:
    """Machine code never reads a callee's globals, yet loading them imports the callee's module."""
    bare = Environment(vars(builtins))
    bare.env_name, bare.consts[:] = environment.env_name, environment.consts
    return bare


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache, in a folder of our choice and quicker to load.

    It leans on numba's internals, which is why pyproject.toml caps numba's version.
    """

    _impl_class = _Entries

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        users_choice, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = users_choice  # Other libraries must not inherit ours.

    def load_overload(self, signature: object, context: object) -> object:
        # numba would first import its whole compiler, scipy included: half of a short command's
        # time. Finished machine code needs only the memory manager.
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):  # A full disk must not stop work that needs no disk.
            super().save_overload(signature, compiled)


@cache
def _cache_root() -> Path | None:
    """A folder of the user's own, since the installation may be read-only."""
    if chosen := os.environ.get("REEDBED_CACHE"):
        return Path(chosen) if _is_ours(Path(chosen)) else None
    if _is_ours(home := platformdirs.user_cache_path("reedbed", appauthor=False)):
        return home
    user = os.getuid() if hasattr(os, "getuid") else getpass.getuser()
    spare = Path(tempfile.gettempdir(), f"reedbed-{user}")
    return spare if _is_ours(spare) else None


def _is_ours(folder: Path) -> bool:
    """The cache holds machine code, so a folder that someone else made will not do."""
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        owned = not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()
        return owned and os.access(folder, os.W_OK)
    return False


def _fingerprint(function: Callable[..., Any]) -> str:
    """What numba's own cache key misses: callees in other files, and bounds checking."""
    sources = _sources_by_module.setdefault(function.__module__, set())
    for value in function.__globals__.values():
        if isinstance(value, ModuleType):
            module = value.__name__
        elif numba.extending.is_jitted(value):
            module = value.py_func.__module__
        else:
            continue
        if module.startswith("reedbed.") and module != function.__module__:
            sources |= {module, *_sources_by_module.get(module, ())}
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    for module in sorted(sources):
        digest.update(_source_digest(module))
    return digest.hexdigest()[:16]


@cache
def _source_digest(module: str) -> bytes:
    return hashlib.sha256(Path(str(sys.modules[module].__file__)).read_bytes()).digest()


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Shows a step for as long as numba compiles, which it does under a global lock."""

    def __init__(self) -> None:
        self._depth = 0
        self._step = ExitStack()

    def on_start(self, _event: object) -> None:
        if self._depth == 0:
            self._step.enter_context(track("Compiling for this machine (first run only)"))
        self._depth += 1

    def on_end(self, _event: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._step.close()


event.register("numba:compile", _CompileNotice())
