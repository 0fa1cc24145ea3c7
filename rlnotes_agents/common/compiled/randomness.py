"""Random numbers for compiled code."""

import ctypes
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from rlnotes_agents.common.compiled.kernels import inlined, kernel

RandomState = NDArray[np.uint64]


def random_state(seed: np.random.SeedSequence) -> RandomState:
    """A generator as two numbers in an array, which is 30 times quicker to pass than NumPy's."""
    return seed.generate_state(2, np.uint64)  # type: ignore[return-value]


@inlined
def random_bits(state: RandomState) -> np.uint64:
    """64 bits from SplitMix64 (Steele, Lea and Flood, 2014).

    They were mixed at the call before, so that a branch on them need not wait.
    """
    # As functions, these wrap around without a warning when they run as plain Python.
    ready: np.uint64 = state[1]
    bits: np.uint64 = np.add(state[0], np.uint64(0x9E3779B97F4A7C15))
    state[0] = bits
    bits = np.multiply(bits ^ (bits >> np.uint64(30)), np.uint64(0xBF58476D1CE4E5B9))
    bits = np.multiply(bits ^ (bits >> np.uint64(27)), np.uint64(0x94D049BB133111EB))
    state[1] = bits ^ (bits >> np.uint64(31))
    return ready


@inlined
def as_uniform(bits: np.uint64) -> float:
    """The upper half of the bits, as a number in [0, 1)."""
    return float(np.uint32(bits >> np.uint64(32))) * 2.0**-32


@inlined
def as_index(bits: np.uint64, count: int) -> np.uint32:
    """The lower half of the bits, as an index below `count`."""
    return np.uint32(((bits & np.uint64(0xFFFFFFFF)) * np.uint64(count)) >> np.uint64(32))


@contextmanager
def global_generators_seeded(seed: int | None) -> Iterator[None]:
    """`random` and `numpy.random`, from which many environments draw. They are put back afterwards."""
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed and seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002


@contextmanager
def seeded_as_in_compiled_code(seed: int) -> Iterator[None]:
    """`random` and `numpy.random` give the same numbers with numba and without."""
    with global_generators_seeded(seed ^ 1):
        _seed_global_generators(seed)
        # numba expands a seed as NumPy does, and Python in another way.
        words = np.random.RandomState(seed).get_state(legacy=False)["state"]["key"].tolist()
        random.setstate((3, (*words, len(words)), None))
        yield


@kernel
def _seed_global_generators(seed: int) -> None:
    """Compiled code has its own."""
    random.seed(seed)
    np.random.seed(seed ^ 1)  # noqa: NPY002


def generator_address(generator: np.random.Generator) -> tuple[int, int]:
    """Where the generator's C function and its state are, for `draw_uniform`. Keep the generator alive."""
    interface = generator.bit_generator.ctypes
    return ctypes.c_size_t.from_buffer(interface.next_double).value, interface.state_address


@intrinsic  # type: ignore[untyped-decorator]
def draw_uniform(typing_context: Any, function: Any, state: Any) -> Any:
    """In compiled code, `generator.random()` for the generator at this address."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        next_double = ir.FunctionType(ir.DoubleType(), [arguments[1].type])
        return builder.call(builder.inttoptr(arguments[0], next_double.as_pointer()), [arguments[1]])

    return types.float64(types.uintp, types.uintp), emit
