"""Keep compiled code in the user's cache folder, under a hash of its sources.

Numba's own cache sits beside the sources, which may be read-only, and misses a change in an imported function.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching

_PACKAGE = Path(__file__).parent.parent
_SHARED_SOURCES = ("compiled/*.py", "families/planes.py")


@functools.cache
def _folder_for(room: str) -> Path:
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__}".encode())
    for pattern in (*_SHARED_SOURCES, f"{room}/*.py"):
        for source in sorted(_PACKAGE.glob(pattern)):
            digest.update(source.read_bytes())
    root = os.environ.get("DISPERSIO_CACHE") or platformdirs.user_cache_dir("dispersio")
    return Path(root) / f"{room}-{digest.hexdigest()[:20]}"


@functools.cache
def _announce() -> None:
    print("dispersio: compiling for this machine. Later runs start at once.", file=sys.stderr, flush=True)


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._py_file = function.__code__.co_filename
        self._folder = _folder_for(function.__module__.split(".")[1])

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> str:
        return self._folder.name

    def get_disambiguator(self) -> str:
        return "0"

    @classmethod
    def from_function(cls, function: Callable[..., Any], _path: str) -> "_Locator":
        return cls(function)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class SourceCache(caching.FunctionCache):  # type: ignore[misc]
    """A cache that only saves time: where it cannot be read or written, the code is compiled afresh."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = self._load_overload(signature, context)  # its caller would first import all that compiling needs
        except OSError:
            found = None
        except (pickle.UnpicklingError, EOFError):  # cut short, as by a power failure
            found = None
            with contextlib.suppress(OSError):
                self.flush()
        if found is None:
            _announce()
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError as error:
            _report_unsaved(error.strerror)


@functools.cache
def _report_unsaved(reason: str | None) -> None:
    print(
        f"dispersio: the compiled code cannot be saved ({reason}), so every run compiles it again. "
        "Set DISPERSIO_CACHE to a writable folder.",
        file=sys.stderr,
    )
