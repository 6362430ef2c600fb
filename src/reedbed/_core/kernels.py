"""Decorators that compile plain Python over numpy arrays with numba.

numba keeps the machine code beside the source, or in the user's cache folder if the installation is
read-only, or in `NUMBA_CACHE_DIR`. It notices a change to a kernel's own file, but not to the
callees and constants that the kernel takes from other files. So a digest of all those files goes
into the kernel's name, after which numba names what it keeps.

numba trusts those files, and a damaged one would stop or crash every later run. So a checksum is
kept beside each, and one that does not match is removed before numba looks for it.
"""

import hashlib
import re
import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, overload

import numba
from numba.extending import register_jitable

OPTIONS = {"nogil": True, "error_model": "numpy"}
IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*|.*)", re.MULTILINE)

_compiling = threading.RLock()


@overload
def kernel[Function: Callable[..., Any]](function: Function, /) -> Function: ...
@overload
def kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile on first use, to code that releases the GIL. `options` go to `numba.njit`."""
    if function is None:
        return partial(kernel, **options)
    if numba.config.DISABLE_JIT:
        return function
    function.__qualname__ += f"_{_digest(function.__module__)}"
    try:
        compiled = numba.njit(function, cache=True, **OPTIONS | options)
    except RuntimeError:  # There is no folder that numba may write to.
        return numba.njit(function, **OPTIONS | options)
    compiled.compile = partial(_checked_compile, compiled, compiled.compile)
    return compiled


def inlined[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Mark a piece of a kernel. It is compiled into its callers, and stays plain Python outside."""
    mark: Callable[[Function], Function] = register_jitable(forceinline=True, **OPTIONS | options)
    return mark


def _checked_compile(compiled: Any, load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
    def kept() -> list[Path]:
        return list(Path(compiled.stats.cache_path).glob(f"*.{compiled.__qualname__}-*.nb[ic]"))

    with _compiling:
        if signature in compiled.overloads:
            return load_or_compile(signature)
        for file in kept():
            with suppress(FileNotFoundError):  # Another process may be at the same work.
                if not _seal(file).exists() or _seal(file).read_bytes() != _checksum(file):
                    file.unlink()
        misses = compiled.stats.cache_misses.total()
        entry = load_or_compile(signature)
        for file in kept() if compiled.stats.cache_misses.total() > misses else ():
            with suppress(FileNotFoundError):
                _seal(file).write_bytes(_checksum(file))
        return entry


def _seal(file: Path) -> Path:
    return file.with_name(f"{file.name}.crc")


def _checksum(file: Path) -> bytes:
    return zlib.crc32(file.read_bytes()).to_bytes(4)


@cache
def _digest(module: str) -> str:
    sources = "".join(map(_source, sorted(_imported_by(module))))
    return hashlib.sha256(f"{numba.config.BOUNDSCHECK}{sources}".encode()).hexdigest()[:12]


@cache
def _imported_by(module: str) -> frozenset[str]:
    """The module, and those of its own project that it imports, directly or not."""
    found = {module}
    for origin, names in IMPORT.findall(_source(module)):
        if origin.partition(".")[0] == module.partition(".")[0]:
            for other in (origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))):
                if other in sys.modules and not hasattr(sys.modules[other], "__path__"):
                    found |= _imported_by(other)
    return frozenset(found)


@cache
def _source(module: str) -> str:
    return Path(str(sys.modules[module].__file__)).read_text("utf-8")
