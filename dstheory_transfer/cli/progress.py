"""Progress on stderr, for the steps that take over a second."""

import sys

from tqdm import tqdm


def progress_bar(title: str, rows: int | None = None) -> tqdm:
    terminal = sys.stderr.isatty()
    interval, delay = (0.2, 1) if terminal else (5, 5)
    return tqdm(desc=title, total=rows, unit=" rows", delay=delay, mininterval=interval, unit_scale=True, leave=False)
