"""Put a command's files in place together, or not at all."""

import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def on_stop_signals(handler: Any) -> Iterator[None]:
    """Handle Ctrl-C, a kill and a closed terminal alike, except those that are ignored, as under nohup."""
    stops = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {stop: signal.signal(stop, handler) for stop in stops if signal.getsignal(stop) != signal.SIG_IGN}
    try:
        yield
    finally:
        for stop, old in before.items():
            signal.signal(stop, old)


@contextmanager
def staged(out: Path, names: Sequence[str], inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a folder in which to write `names`. They move into `out` if the block ends without an error.

    The last name marks a finished run: an old file of that name goes first, and the new one comes last.
    """
    out = out.resolve()
    for folder in filter(Path.is_dir, inputs):
        if out.is_relative_to(folder.resolve()):
            raise ValueError(f"the results would become parts of the input {folder}; choose another --out")
    for path in (out / name for name in names):
        if path.is_dir() or (path.exists() and any(map(path.samefile, inputs))):
            raise ValueError(f"{path} is {'a folder' if path.is_dir() else 'an input'}; choose another --out")
    nearest = next(folder for folder in (out, *out.parents) if folder.exists())  # a rename stays on one file system
    try:
        scratch = tempfile.TemporaryDirectory(prefix=".dstheory-", dir=nearest)
    except OSError as error:
        raise OSError(f"cannot write in {nearest}: {error.strerror}") from None
    with scratch:
        yield Path(scratch.name)
        with on_stop_signals(signal.SIG_IGN):
            out.mkdir(parents=True, exist_ok=True)
            (out / names[-1]).unlink(missing_ok=True)
            for name in names:
                Path(scratch.name, name).replace(out / name)
