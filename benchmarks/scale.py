"""Time and memory at scale: 1,000,000 × 128 rows through Python, then each file format through the command.

Exits 1 if scoring takes over 300 MB beyond its input and result. Reads memory from /proc, so it needs Linux.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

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


def save(path: Path, X: np.ndarray, y: np.ndarray) -> str:
    if path.suffix == ".npz":
        np.savez(path, X=X, y=y)
    else:
        table = pa.table({f"x{i}": column for i, column in enumerate(X.T)} | {"label": y})
        (csv.write_csv if path.suffix == ".csv" else parquet.write_table)(table, path)
    return str(path)


def through_the_command(folder: Path) -> None:
    for count, features in [(1000, 16), (3000, 2048), (500_000, 64)]:
        for suffix in (".npz", ".parquet", ".csv"):
            source = save(folder / f"source{suffix}", *rows(count, features))
            target = save(folder / f"target{suffix}", *rows(300, features))
            arguments = ["select", source, "--target", target, "--as-published", "--beta", "0.4", "--out", str(folder)]
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", "dstheory_transfer", *arguments], check=True, capture_output=True)
            print(f"{count:,} × {features:,} against 300, {suffix}: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    too_much = through_python() > 300
    with tempfile.TemporaryDirectory() as scratch:
        through_the_command(Path(scratch))
    sys.exit(too_much)
