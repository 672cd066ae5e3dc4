"""Files in, as features and labels; kept rows out, in the same format."""

from collections.abc import Sequence
from pathlib import Path

from dstheory_transfer.inputs.arrays import ArrayFile
from dstheory_transfer.inputs.base import InputFile
from dstheory_transfer.inputs.tables import CsvFile, ParquetFile

__all__ = ["InputFile", "open_input"]

_FORMATS: dict[str, type[InputFile]] = {".npz": ArrayFile, ".csv": CsvFile, ".tsv": CsvFile, ".parquet": ParquetFile}


def open_input(path: Path, label: str | None, ignore: Sequence[str]) -> InputFile:
    """Read a file, in the format that its ending names."""
    if (reader := _FORMATS.get(path.suffix.lower())) is None:
        raise ValueError(f"the file's name must end in {', '.join(_FORMATS)}")
    return reader(path, label, ignore)
