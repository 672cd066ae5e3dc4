"""Time and memory at scale: 1,000,000 × 128 rows through Python.

Exits 1 if scoring takes over 300 MB beyond its input and result. Reads memory from /proc, so it needs Linux.
"""

import re
import sys
import time
from pathlib import Path

import numpy as np

from dstheory_transfer import ReliableInstanceSelector

rng = np.random.default_rng(0)


def rows(count: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    X = rng.standard_normal((count, features), "f4")
    X /= features**0.5
    return X, np.arange(count) % 5


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def through_python() -> float:
    """Return the most memory that a run took. That includes its result, and loading the kernels."""
    (X, _), target, most = rows(1_000_000, 128), rows(1000, 128), 0.0
    for n_jobs in (None, 1, None):
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, start = megabytes("VmRSS"), time.perf_counter()
        ReliableInstanceSelector.as_published(beta=0.4, n_jobs=n_jobs).fit(*target).select(X)
        seconds, used = time.perf_counter() - start, megabytes("VmHWM") - before
        print(f"1,000,000 × 128 against 1,000, n_jobs={n_jobs}: {seconds:.2f} s, {used:.0f} MB beyond the input")
        most = max(most, used)
    return most


if __name__ == "__main__":
    sys.exit(through_python() > 300)
