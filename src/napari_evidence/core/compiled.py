"""How loops are compiled, and the elementary functions that they share, in a form that vectorises."""

import hashlib
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Booleans = NDArray[np.bool_]


@cache
def _package_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _compiler(*liberties: str) -> Any:
    """Kernels are serial and release the GIL: numba's own threading layer aborts when two threads enter it."""
    jit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, fastmath=set(liberties))

    def compiled(function: Any) -> Any:
        try:
            dispatcher: Any = jit(cache=True)(function)
        except RuntimeError:  # neither the package's folder nor the user's is writable, as in some containers
            return jit()(function)
        # numba stamps a kernel with its own file only, though it holds the code of all the kernels that it calls.
        dispatcher._cache._cache_file._source_stamp = _package_digest()
        return dispatcher

    return compiled


kernel = _compiler("contract", "nsz")
"""Arithmetic is not reordered, so a pixel gets the same bits wherever it falls in a tile."""
summing_kernel = _compiler("contract", "nsz", "reassoc")
"""Sums only vectorise if they may be reordered."""

f32 = np.float32
ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
BLOCK = 1024
"""Pixels that a kernel handles at a time, so that its temporaries stay in the first-level cache."""


@kernel
def exp(x: np.float32) -> np.float32:
    """e to the x, for x <= 80. Below -70 it stays at 4e-31, which keeps slow subnormal numbers away."""
    x = x if x > f32(-70) else f32(-70)
    n = np.floor(x * f32(1.4426950) + HALF)
    r = x - n * f32(0.693359375) + n * f32(2.12194440e-4)
    series = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    return (ONE + r * (ONE + r * (HALF + r * series))) * np.int32((np.int32(n) + 127) << 23).view(np.float32)


@kernel
def rough_exp(x: np.float32) -> np.float32:
    """The same to one part in 10,000, for half the work. It is exactly 1 at 0."""
    t = (x if x > f32(-70) else f32(-70)) * f32(1.4426950)
    n = np.floor(t)
    r = t - n
    series = ONE + r * (f32(0.69511761) + r * (f32(0.22764367) + r * f32(0.07706756)))
    return series * np.int32((np.int32(n) + 127) << 23).view(np.float32)


@kernel
def log(x: np.float32) -> np.float32:
    """The natural logarithm of a positive, normal number."""
    bits = f32(x).view(np.int32)
    n = np.int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa between sqrt(1/2) and sqrt(2)
    mantissa = np.int32(bits - (n << 23)).view(np.float32)
    s = (mantissa - ONE) / (mantissa + ONE)
    q = s * s
    return f32(np.int32(n)) * f32(0.69314718) + s * (f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * f32(2 / 7))))


@kernel
def log1p(x: np.float32) -> np.float32:
    """The logarithm of 1 + x, for x from 0 to 1, without a division. The error is below 1e-6."""
    tail = f32(-0.225005268) + x * (f32(0.133348438) + x * (f32(-0.054172965) + x * f32(0.010485195)))
    return x * (f32(0.999978513) + x * (f32(-0.499423226) + x * (f32(0.327936671) + x * tail)))


@kernel
def highest(scores: Floats, start: int, top: Floats) -> None:
    """Fills `top` with the highest of the (K, N) scores at the pixels from `start` on."""
    for k in range(len(scores)):
        row = scores[k, start : start + len(top)]
        for n in range(len(top)):
            top[n] = row[n] if k == 0 or row[n] > top[n] else top[n]


def rows(planes: NDArray) -> NDArray:
    """Contiguous (P, ...) planes as (P, N), which is how kernels take them."""
    return np.ascontiguousarray(planes).reshape(len(planes), -1)
