"""The ways in which a function is compiled.

Kernels reach each other through the address of a `Callback` wherever there is a choice between them (a family, an
objective). Each then compiles alone and only when used, and Numba can cache it.
"""

import ctypes
import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core.ccallback import CFunc
from numba.core.registry import CPUDispatcher

from dispersio.compiled.cache import SourceCache
from dispersio.compiled.memory import numba_type

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-add only: the rest of fastmath would assume that NaN and infinity never occur.
_ARITHMETIC = {"error_model": "numpy", "fastmath": {"contract"}}
_INTERNAL = _ARITHMETIC | {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
_compiling = threading.RLock()


class _Routine(CPUDispatcher):  # type: ignore[misc]
    """Compiled once, for the whole numbers that its callers widen to int64; Numba would compile it for each literal."""

    def get_call_template(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        widened = tuple(types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind) for kind in arguments)
        return super().get_call_template(widened, keywords)


def _routine(function: Function, **options: Any) -> Function:
    return cast(Function, _Routine(function, locals={}, targetoptions=_INTERNAL | options))


def routine(function: Function) -> Function:
    """A function that only kernels call. It may not allocate."""
    return _routine(function)


def inlined(function: Function) -> Function:
    """A routine that must be inlined, so that the loop around it can use vector instructions."""
    return _routine(function, forceinline=True)


def summing(function: Function) -> Function:
    """A routine whose sums may be reordered, which lets them use vector instructions."""
    return _routine(function, fastmath={"contract", "reassoc"})


class Callback:
    """A kernel with a C address, compiled at first use. Its annotations give its signature; it returns nothing."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._address = 0
        self.__doc__ = function.__doc__

    @property
    def address(self) -> int:
        if not self._address:
            with _compiling:
                if not self._address:
                    self._compile()
        return self._address

    def _compile(self) -> None:
        parameters = inspect.signature(self._function).parameters.values()
        arguments = tuple(numba_type(parameter.annotation) for parameter in parameters)
        compiled: Any = CFunc(self._function, (arguments, types.void), {}, _ARITHMETIC | {"_nrt": False})
        compiled._cache = SourceCache(self._function)
        compiled.compile()
        self._compiled = compiled  # owns the machine code
        self._call = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arguments))(compiled.address)
        self._address = compiled.address

    def __call__(self, *arguments: int) -> None:
        """Run it from Python, on addresses and whole numbers. Other threads run meanwhile."""
        if self.address:
            self._call(*arguments)
