"""The select subcommand: files in; scores, kept rows and a summary out."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from dstheory.errors import listing
from dstheory_transfer.cli.output import staged
from dstheory_transfer.inputs import InputFile, open_input
from dstheory_transfer.inputs.cells import folded
from dstheory_transfer.inputs.delimited import write_csv
from dstheory_transfer.misgivings import ScaleWarning, SelectionWarning
from dstheory_transfer.selection import Selection
from dstheory_transfer.selector import ReliableInstanceSelector

_LARGE_FILE = 50e6  # bytes, from which reading is announced


def run(
    sources: Sequence[Path],
    target: Path,
    out: Path,
    label: str | None,
    ignore: Sequence[str],
    normalize: bool,
    **parameters: Any,
) -> None:
    selector = ReliableInstanceSelector.as_published(**parameters)
    selector.check_parameters()
    domains = _domain_names(sources)
    kept_files = [f"{domain}.kept{path.suffix}" for domain, path in zip(domains, sources, strict=True)]
    selections, notes = {}, []
    with staged(out, [*kept_files, "scores.csv"], [*sources, target]) as folder:
        with _reading(target):
            known = open_input(target, label, ignore)
            summary = _fit(selector, known, label, normalize)
        seen = set(map(folded, known.names))
        for domain, path, kept_file in zip(domains, sources, kept_files, strict=True):
            with _reading(path):
                source = open_input(path, known.label if known.features else label, ignore)
                selections[domain], cautions = _select(selector, source, known.features, normalize, domain)
            notes += [f"warning: {domain}: {caution}" for caution in cautions]
            seen.update(map(folded, source.names))
            source.write(selections[domain].mask, folder / kept_file)
        if unknown := [name for name in (label, *ignore) if name and folded(name) not in seen]:
            raise ValueError(f"no file has {listing(unknown)}; check --label and --ignore")
        write_csv(_scores(selections), folder / "scores.csv")
    domain_table = pd.concat({name: s.by_domain().iloc[0] for name, s in selections.items()}, axis=1).T
    click.echo(f"target: {target}, {summary}")
    click.echo(
        f"rule: as published, with beta {selector.beta:g}, gamma {selector.gamma:g} and {selector.n_evidence} "
        f"evidences{', on rows scaled to unit length' * normalize}\n"
    )
    click.echo(_format(domain_table))
    click.echo(f"\nwrote {', '.join(str(out / name) for name in ['scores.csv', *kept_files])}")
    for note in notes:
        click.echo(note, err=True)


def _domain_names(paths: Sequence[Path]) -> list[str]:
    """Name each source after its file, with as many of its folders as it takes to tell it from the others."""
    if twice := [path for path, uses in Counter(map(Path.resolve, paths)).items() if uses > 1]:
        raise ValueError(f"{twice[0]} is given as a source twice")
    parts = [Path(os.path.abspath(path)).parts[1:] for path in paths]
    names = [path.stem for path in paths]
    for depth in range(1, max(map(len, parts)) + 2):
        uses = Counter(name.casefold() for name in names)  # some file systems ignore case
        if len(uses) == len(names):
            return names
        for i, name in enumerate(names):
            if uses[name.casefold()] > 1:
                folders = parts[i][-depth:-1] if depth > 1 else ()
                same_kind = len({p.suffix for p in paths if p.stem == paths[i].stem}) == 1
                names[i] = "-".join([*folders, paths[i].stem if same_kind else paths[i].name])
    return [f"{path.stem}-{number}" for number, path in enumerate(paths, 1)]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Put the file's name before any error that it causes."""
    if path.stat().st_size > _LARGE_FILE:
        click.echo(f"reading {path}", err=True)
    try:
        yield
    except (ValueError, OSError) as error:
        raise ValueError(f"{path}: {error}") from None


def _lengths(X: np.ndarray) -> np.ndarray:
    """Summed in float64, where rows of float16 or of small integers cannot overflow."""
    return np.sqrt(np.einsum("rc,rc->r", X, X, dtype=float))


def _unit_length(X: np.ndarray) -> np.ndarray:
    """A row of zeros stays as it is."""
    if X.dtype == float:  # squares could leave float64's range
        X = np.ldexp(X, -np.frexp(np.maximum(X.max(axis=1), -X.min(axis=1)))[1][:, None])
    lengths = _lengths(X)
    return np.divide(X, np.where(lengths, lengths, 1)[:, None], out=np.empty(X.shape, np.result_type(X, np.float32)))


def _fit(selector: ReliableInstanceSelector, file: InputFile, label: str | None, normalize: bool) -> str:
    """Return a description of the target."""
    if file.label is None and file.features is None:
        raise ValueError(f"there is no array {label or 'y'!r}, and the target needs labels")
    if file.label is None:
        wanted = f"there is no label column {label!r}" if label else "name the label column with --label"
        raise ValueError(f"{wanted}; the columns are {listing(file.features or [])}")
    X, y = file.numbers(), file.labels(file.label)
    selector.fit(_unit_length(X) if normalize else X, y)
    classes = selector.classes_.tolist()
    summary = f"{len(X):,} rows in {len(classes):,} classes ({listing(classes)}), {X.shape[1]:,} features"
    return f"{summary}{f' ({listing(file.features)})' if file.features else ''}, labels in {file.label!r}"


def _select(
    selector: ReliableInstanceSelector, file: InputFile, features: list[str] | None, normalize: bool, domain: str
) -> tuple[Selection, list[str]]:
    """Return the selection, and what the user should know about it."""
    X, y, cautions = file.numbers(features), None, []
    try:
        y = file.labels(file.label) if file.label else None
    except ValueError as error:  # the rule decides without them
        cautions.append(f"every row is scored, but the labels are not used: {error}")
    if X.shape[1] != selector.n_features_in_:
        raise ValueError(f"it has {X.shape[1]:,} features, but the target has {selector.n_features_in_:,}")
    X = _unit_length(X) if normalize else X
    interval = 0.2 if sys.stderr.isatty() else 5
    with (
        tqdm(
            desc=f"scoring {domain}", total=len(X), unit=" rows", delay=1, mininterval=interval, unit_scale=True
        ) as bar,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", SelectionWarning)
        selection = selector.select(X, y, progress=bar.update)
    cautions += [_caution(warning.message, X) for warning in caught]
    if features and file.features:
        used = set(map(folded, features))
        if unused := [name for name in file.features if folded(name) not in used]:
            cautions.append(f"the target has no column {listing(unused)}, so it is carried along but not scored")
    return selection, cautions


def _caution(warning: Warning | str, X: np.ndarray) -> str:
    if not isinstance(warning, ScaleWarning):
        return str(warning)
    advice = f"change --gamma (try {warning.gamma:.2g}) or --beta"
    if 0.9 < (length := np.median(_lengths(X))) < 1.1:
        return f"{warning.finding}; {advice}."
    return (
        f"{warning.finding}. The rows are not of unit length (the median is {length:.3g}), which the paper's gamma "
        f"expects. Pass --normalize to scale them, or {advice}."
    )


def _scores(selections: dict[str, Selection]) -> pa.Table:
    # A spreadsheet would run a file name such as =cmd() as a formula; a leading apostrophe keeps it text.
    frames = [
        selection.to_frame().assign(domain=f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name)
        for name, selection in selections.items()
    ]
    return pa.Table.from_pandas(pd.concat(frames), preserve_index=False)


def _format(domains: pd.DataFrame) -> str:
    table = domains.sort_values("reliability", ascending=False, kind="stable").reset_index(names="domain")
    formats = {
        "rows": "{:,.0f}",
        "kept": "{:,.0f}",
        "share_kept": "{:.1%}",
        "ignorance": "{:.3f}",
        "conflict": "{:.3f}",
    }
    return table.to_string(
        index=False,
        columns=["domain", *formats],
        header=["domain", "rows", "kept", "share", "mean ignorance", "mean conflict"],
        formatters={column: text.format for column, text in formats.items()},
    )
