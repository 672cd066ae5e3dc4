"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def jit(*, reorder: bool = False, inline: bool = False) -> Callable[[F], F]:
    """Compile a function at its first call: serial, without the GIL, and cached on disk where that is possible.

    Parameters
    ----------
    reorder : bool
        Let the compiler reorder and fuse float arithmetic, which sums need in order to be vectorised.
        NaN and infinities keep their meaning.
    inline : bool
        Compile the function into each jitted caller, which saves the cost of passing arrays.
    """
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"} if reorder else False,
        "forceinline": inline,
    }

    def compiled(function: F) -> F:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install and no home folder: nowhere to cache
            return numba.njit(**options)(function)

    return compiled
