"""Time and peak memory of the command, from a small table to 5,000,000 rows. It needs 7 GB of disk, and Linux.

Exits 1 if ten times the rows take over 12 times the time, over 1.5 times the memory, or over 1.5 GiB.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

CLASSES, CHUNK_CELLS = 5, 2**22


def save(path: Path, count: int, features: int, shift: float, wrong: float) -> Path:
    """The rows are sorted by class, and written in chunks so that this process stays small."""
    means, rng = np.random.default_rng(0).normal(size=(CLASSES, features)) * 2 / features**0.5, np.random.default_rng(1)
    writer, step = None, CHUNK_CELLS // features
    for start in range(0, count, step):
        y = np.arange(start, min(start + step, count)) * CLASSES // count
        X = (rng.standard_normal((len(y), features), "f4") + means[y] + shift).astype("f4")
        y = np.where(rng.random(len(y)) < wrong, rng.integers(CLASSES, size=len(y)), y)
        table = pa.table({f"x{i}": column for i, column in enumerate(X.T)} | {"label": y})
        writer = writer or (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(path, table.schema)
        writer.write_table(table)
    writer.close()
    return path


def measure(suffix: str, count: int, features: int, targets: int) -> tuple[float, float]:
    """Return the seconds, and the peak resident GiB."""
    with tempfile.TemporaryDirectory() as scratch:
        source = save(Path(scratch, f"source{suffix}"), count, features, 0.2, 0.1)
        target = save(Path(scratch, f"target{suffix}"), targets, features, 0, 0)
        command = [sys.executable, "-m", "dstheory_transfer", "select", source, "--target", target, "--out", scratch]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        seconds, memory = time.perf_counter() - start, usage.ru_maxrss / 2**20
    if status:
        sys.exit("the command failed")
    print(
        f"{suffix:8} {count:>9,} × {features:<5,} against {targets:>7,}: {seconds:5.1f} s, {memory:.2f} GiB", flush=True
    )
    return seconds, memory


def scales(suffix: str) -> bool:
    measure(suffix, 1000, 16, 50)
    measure(suffix, 3000, 2048, 300)
    small, large = (np.array(measure(suffix, count, 64, 300)) for count in (500_000, 5_000_000))
    slower, larger = large / small
    print(f"{suffix:8} ten times the rows: {slower:.1f}× the time, {larger:.2f}× the memory")
    return slower <= 12 and larger <= 1.5 and large[1] < 1.5


if __name__ == "__main__":
    held = [scales(suffix) for suffix in (".parquet", ".csv")]
    measure(".parquet", 100_000, 64, 100_000)
    sys.exit(not all(held))
