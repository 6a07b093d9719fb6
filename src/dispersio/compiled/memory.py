"""Pointers and records for kernels.

A kernel gets one pointer to a record whose fields point into NumPy arrays that Python owns. Against passing the
arrays themselves, that removes reference counts and index checks from the loops and most of the compile time.
"""

import ctypes
from collections.abc import Callable
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, lower_setattr_generic, models
from numba.extending import register_model as register_numba_model

Function = TypeVar("Function", bound=Callable[..., Any])
Pointer = TypeVar("Pointer")


class Reals(Protocol):
    """A pointer to float64."""

    def __getitem__(self, index: int, /) -> float: ...
    def __setitem__(self, index: int, value: float, /) -> None: ...


class Indices(Protocol):
    """A pointer to int32."""

    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...


class Words(Indices, Protocol):
    """A pointer to int64."""


class _RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, tuple[int, Any]]) -> None:
        self.fields = fields
        super().__init__(name)


class Record:
    """Subclasses annotate their fields, each of which takes eight bytes. Kernels read and set them as attributes."""

    numba_type: ClassVar[Any]
    places: ClassVar[dict[str, int]]

    def __init_subclass__(cls) -> None:
        annotations = cls.__annotations__
        cls.places = {name: slot for slot, name in enumerate(annotations)}
        fields = {name: (slot, numba_type(annotations[name])) for name, slot in cls.places.items()}
        cls.numba_type = _RecordType(cls.__name__, fields)


def numba_type(annotation: Any) -> Any:
    return _TYPES.get(annotation) or annotation.numba_type


_TYPES = {
    int: types.int64,
    float: types.float64,
    Reals: types.CPointer(types.float64),
    Indices: types.CPointer(types.int32),
    Words: types.CPointer(types.int64),
}
register_numba_model(_RecordType)(models.OpaqueModel)


def address(array: Any) -> int:
    if array is None:
        return 0
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # a third of the cost of the line below
    except (TypeError, ValueError):  # read-only or empty
        return int(array.ctypes.data)


class Filled:
    """A record in memory, its fields 0 unless given. Whoever gives it an address keeps that array alive."""

    __slots__ = ("_reals", "_slots", "_words", "address")

    def __init__(self, record: type[Record], **values: int) -> None:
        slots = self._slots = record.places
        words = [0] * len(slots)
        for name, value in values.items():
            words[slots[name]] = value
        self._words = np.array(words, np.int64)
        self._reals = self._words.view(np.float64)
        self.address = address(self._words)

    def set_word(self, name: str, value: int) -> None:
        self._words[self._slots[name]] = value

    def set_real(self, name: str, value: float) -> None:
        self._reals[self._slots[name]] = value

    def word(self, name: str) -> int:
        return self._words.item(self._slots[name])

    def real(self, name: str) -> float:
        return self._reals.item(self._slots[name])


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _RecordType

    def generic_resolve(self, record: _RecordType, name: str) -> Any:
        return record.fields[name][1] if name in record.fields else None


def _field_pointer(context: Any, builder: Any, record: _RecordType, value: Any, name: str) -> Any:
    slot, kind = record.fields[name]
    fields = builder.bitcast(value, context.get_data_type(kind).as_pointer())
    return builder.gep(fields, [ir.IntType(64)(slot)])


def _read_field(context: Any, builder: Any, record: _RecordType, value: Any, name: str) -> Any:
    return builder.load(_field_pointer(context, builder, record, value, name))


def _write_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    record, given = signature.args
    value = context.cast(builder, arguments[1], given, record.fields[name][1])
    builder.store(value, _field_pointer(context, builder, record, arguments[0], name))


lower_getattr_generic(_RecordType)(_read_field)
lower_setattr_generic(_RecordType)(_write_field)


def instruction(typed: Callable[..., Any], literal: bool = False) -> Callable[[Function], Function]:
    """Give the decorated signature the machine code that `typed` emits. It can be called from kernels alone."""
    compiled: Any = intrinsic(prefer_literal=literal)(typed)
    return lambda _signature: compiled


def _shifted(_typing: Any, pointer: Any, count: Any) -> Any:
    return pointer(pointer, types.int64), lambda _c, builder, _s, given: builder.gep(given[0], [given[1]])


@instruction(_shifted)
def shifted(pointer: Pointer, count: int) -> Pointer:
    """The pointer `count` elements further on."""
    raise NotImplementedError


def _prefetch(_typing: Any, pointer: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, given: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        hint = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(given[0], byte), word(0), word(3), word(1)])

    return types.void(pointer), emit


@instruction(_prefetch)
def prefetch(pointer: Reals | Indices) -> None:
    """Start to bring this place into the processor's cache. It may lie outside any array."""
    raise NotImplementedError


def _pointing(kind: Any) -> Callable[..., Any]:
    def typed(_typing: Any, location: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
            return builder.inttoptr(given[0], context.get_value_type(kind))

        return kind(types.int64), emit

    return typed


@instruction(_pointing(_TYPES[Reals]))
def reals_at(location: int) -> Reals:
    raise NotImplementedError


@instruction(_pointing(_TYPES[Indices]))
def indices_at(location: int) -> Indices:
    raise NotImplementedError


@instruction(_pointing(_TYPES[Words]))
def words_at(location: int) -> Words:
    raise NotImplementedError


def _on_stack(kind: Any) -> Callable[..., Any]:
    def typed(_typing: Any, count: Any) -> Any:
        if not isinstance(count, types.IntegerLiteral):
            return None

        def emit(context: Any, builder: Any, _signature: Any, _given: Any) -> Any:
            element = context.get_data_type(kind.dtype)
            with builder.goto_entry_block():
                space = builder.alloca(element, count.literal_value)
            space.align = 64
            return space

        return kind(count), emit

    return typed


@instruction(_on_stack(_TYPES[Reals]), literal=True)
def local_reals(count: int) -> Reals:
    """Unset space on the stack. `count` is a literal or a module constant."""
    raise NotImplementedError


@instruction(_on_stack(_TYPES[Indices]), literal=True)
def local_indices(count: int) -> Indices:
    raise NotImplementedError


def _call(_typing: Any, location: Any, arguments: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, given: Any) -> None:
        values = cgutils.unpack_tuple(builder, given[1])
        function = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(given[0], function.as_pointer()), values)

    return types.void(types.int64, arguments), emit


@instruction(_call)
def call(location: int, arguments: tuple[Any, ...]) -> None:
    """Call the C function at an address: a `Callback`, or a LAPACK routine."""
    raise NotImplementedError
