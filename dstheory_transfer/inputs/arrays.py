"""NumPy's .npz files, with the features in `X` and the labels in `y`."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dstheory.errors import listing
from dstheory_transfer import _checks
from dstheory_transfer.inputs.base import InputFile


class ArrayFile(InputFile):
    def __init__(self, path: Path, label: str | None, ignore: Sequence[str]) -> None:
        try:
            with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
                self._arrays = {name: np.asarray(file[name]) for name in file}
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError(f"this is no .npz file, or it is cut short or damaged ({error})") from None
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise ValueError(
                "an array holds Python objects, and loading those could run code; save labels as y.astype(str)"
            ) from None
        if "X" not in self._arrays:
            raise ValueError(f"there is no array 'X', only [{listing(list(self._arrays))}]")
        self.names = list(self._arrays)
        self.label = next((name for name in (label, "y") if name in self._arrays), None)

    def numbers(self, features: Sequence[str] | None = None) -> np.ndarray:
        X = _checks.as_rows(self._arrays["X"], "X")
        _checks.check_finite(X, "X")
        return X

    def labels(self, label: str) -> np.ndarray:
        _checks.as_labels(self._arrays[label], len(self._arrays["X"]), label)
        return self._arrays[label]

    def write(self, mask: np.ndarray, path: Path) -> None:
        """Any array with an entry for each row is cut down, and the others are copied."""
        kept = {name: array[mask] if array.shape[:1] == mask.shape else array for name, array in self._arrays.items()}
        with zipfile.ZipFile(path, "w") as archive:  # np.savez would take an array called "file" for its argument
            for name, array in kept.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as stream:
                    np.save(stream, array)
