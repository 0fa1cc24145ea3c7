"""Compile a search's plain functions for one kind of simulator."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import FunctionType
from typing import Any, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload, overload_method
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import kernel
from rlnotes_agents.common.compiled.user_code import Compilable, CompileError, compilable

Function = Callable[..., Any]

_classes: set[type] = set()
_method_names: set[str] = set()
_reasons_given: set[str] = set()


def with_methods[Class: type](cls: Class) -> Class:
    """Let compiled code call the methods of a NamedTuple, at no cost for the call.

    Methods of one name must have the same parameters in all such classes.
    """
    _classes.add(cls)
    for name, method in vars(cls).items():
        if isinstance(method, FunctionType) and not name.startswith("_") and name not in _method_names:
            _method_names.add(name)
            _register(name, method)
    return cls


def _register(name: str, example: FunctionType) -> None:
    def find(owner: Any, *_: Any, **__: Any) -> Any:
        return getattr(owner.instance_class, name, None) if owner.instance_class in _classes else None

    find.__signature__ = inspect.signature(example)  # type: ignore[attr-defined]
    # Only with its runtime does numba let a function return an array.
    gives_array = get_origin(example.__annotations__.get("return")) in (np.ndarray, NDArray)
    options = {"forceinline": True, "_nrt": gives_array, "error_model": "numpy"}
    overload_method(numba.types.BaseNamedTuple, name, jit_options=options, strict=False)(find)


def part_of(array: NDArray[Any], start: int, length: int) -> NDArray[Any]:
    """A slice for a method to return. Compiled, it neither checks its bounds nor counts references."""
    return array[start : start + length]


@overload(part_of, jit_options={"forceinline": True, "_nrt": True})
def _compiled_part_of(array, start, length):  # type: ignore[no-untyped-def]
    return lambda array, start, length: numba.carray(_address(array, np.int64(start)), np.int64(length))


@intrinsic  # type: ignore[untyped-decorator]
def _address(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])

    return numba.types.CPointer(array.dtype)(array, index), emit


def compilable_steps(
    simulator: Any, verbose: int, *steps: tuple[Function, tuple[Any, ...]]
) -> list[Compilable] | None:
    """Functions from an algorithm's file, ours or a user's copy, each with arguments such as it gets.

    None if they must run as Python.
    """
    if not simulator.is_compiled:
        return None
    try:
        return [compilable(step, partial(_types_of, given), tuple(map(type, given))) for step, given in steps]
    except CompileError as error:
        if verbose and str(error) not in _reasons_given:
            _reasons_given.add(str(error))
            print(f"The search runs as Python. {error}")
        return None


def _types_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    for argument in arguments:
        if isinstance(argument, tuple):
            _name_uniquely(type(argument))
    return tuple(map(numba.typeof, arguments))


@cache
def _name_uniquely(cls: type) -> None:
    """numba tells NamedTuples apart by name, and would take a copy's class for the original at each call."""
    if not cls.__module__.startswith("rlnotes_agents."):
        cls.__name__ += f"_{id(cls)}"


def kernel_for(simulator: Any, function: Function, steps: Sequence[Compilable] = ()) -> Function:
    """`function`, compiled for this kind of simulator, or as it is for one that runs in Python.

    :param steps: Those of an algorithm that it runs.
    """
    return _kernel_for(type(simulator), function, *steps) if simulator.is_compiled else function  # type: ignore[arg-type]


@cache
def _kernel_for(simulator_class: Any, function: Function, *steps: Compilable) -> Function:
    def run(*arguments: Any) -> Any:
        return function(*_with_state_in_registers(arguments))

    variant = "_".join([function.__name__, simulator_class.__name__, *(step.name for step in steps)])
    is_shipped = all(step.is_shipped for step in steps)
    return kernel(run, variant=variant, cache=is_shipped and simulator_class.is_shipped)


@intrinsic  # type: ignore[untyped-decorator]
def _with_state_in_registers(typing_context: Any, arguments: Any) -> Any:
    """Give a simulator with a short state a local one, which the compiler need not keep in memory."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        [packed] = values
        for index, kind in enumerate(signature.args[0]):
            if length := getattr(getattr(kind, "instance_class", None), "short_state_length", 0):
                place = kind.fields.index("state")
                state, item = (
                    context.make_array(kind[place])(context, builder),
                    context.get_data_type(kind[place].dtype),
                )
                memory = cgutils.alloca_once(builder, ir.ArrayType(item, length))
                size = context.get_abi_sizeof(item)
                shape, strides = ([context.get_constant(numba.intp, each)] for each in (length, size))
                data = builder.bitcast(memory, item.as_pointer())
                context.populate_array(
                    state, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
                )
                packed = builder.insert_value(packed, state._getvalue(), [index, place])  # noqa: SLF001 - as numba's guide to extensions does
        return packed

    return arguments(arguments), emit
