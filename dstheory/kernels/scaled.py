"""Arithmetic on numbers kept as mantissa × 2**exponent, which never underflow."""

import numpy as np

from dstheory._floats import LOWEST_EXPONENT, ZERO_EXPONENT
from dstheory.kernels._jit import jit


@jit(inline=True)
def power_of_two(exponent: int) -> float:
    """Return 2**exponent for an exponent ≤ 0. It stops at 2**-800: lost in any sum, and never a slow denormal."""
    return np.int64((max(exponent, -800) + 1023) << 52).view(np.float64)


@jit(inline=True)
def add(x: float, x_exponent: int, y: float, y_exponent: int) -> tuple[float, int]:
    top = max(x_exponent, y_exponent)
    return x * power_of_two(x_exponent - top) + y * power_of_two(y_exponent - top), top


@jit(inline=True)
def rescale(x: float, exponent: int) -> tuple[float, int]:
    """Bring a mantissa that is zero or a normal, positive float back into [½, 1)."""
    bits = np.float64(x).view(np.int64)
    mantissa = np.int64((bits & (2**52 - 1)) | (1022 << 52)).view(np.float64)
    if x > 0:
        return mantissa, max(exponent + int(bits >> 52) - 1022, LOWEST_EXPONENT)
    return 0.0, ZERO_EXPONENT
