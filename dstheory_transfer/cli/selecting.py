"""The select subcommand: files in; scores, kept rows and a summary out."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from dstheory_transfer.cli import summary
from dstheory_transfer.cli.output import staged
from dstheory_transfer.cli.reading import Reader, Source, blaming, domain_names, row_lengths
from dstheory_transfer.inputs.delimited import write_csv
from dstheory_transfer.misgivings import ScaleWarning, SelectionWarning
from dstheory_transfer.selection import Selection
from dstheory_transfer.selector import ReliableInstanceSelector


def run(
    sources: Sequence[Path],
    target: Path,
    out: Path,
    label: str | None,
    ignore: Sequence[str],
    as_published: bool,
    no_source_labels: bool,
    normalize: bool,
    **parameters: Any,
) -> None:
    build = ReliableInstanceSelector.as_published if as_published else ReliableInstanceSelector
    selector = build(**{name: value for name, value in parameters.items() if value is not None})
    selector.check_parameters()
    paths = dict(zip(domain_names(sources), sources, strict=True))
    kept_files = {domain: f"{domain}.kept{path.suffix}" for domain, path in paths.items()}
    selections, scores = [], dict[str, pd.DataFrame]()
    with staged(out, [*kept_files.values(), "scores.csv"], [*sources, target]) as folder:
        reader = Reader(target, label, ignore, normalize)
        with blaming(target):
            selector.fit(reader.X, reader.y)
        read = (
            reader.source(domain, path, read_labels=not no_source_labels, labels_decide=not as_published)
            for domain, path in paths.items()
        )
        # The paper's rule judges each row on its own, so its sources need not be in memory together.
        for group in ([source] for source in read) if as_published else _with_and_without_labels(read):
            selections.append(_select(selector, group, reader.notes))
            scores |= _write_kept(selections[-1], group, {domain: folder / name for domain, name in kept_files.items()})
            group.clear()
        reader.check_names()
        write_csv(_score_table({domain: scores[domain] for domain in paths}), folder / "scores.csv")
    click.echo(f"target: {target}, {summary.of_target(reader)}")
    click.echo(f"rule: {summary.of_rule(selector)}{', on rows scaled to unit length' * normalize}\n")
    click.echo(summary.of_domains(selections) if as_published else "\n\n".join(map(summary.of_default, selections)))
    click.echo(f"\nwrote {', '.join(str(out / name) for name in ['scores.csv', *kept_files.values()])}")
    for note in reader.notes:
        click.echo(f"warning: {note}", err=True)


def _with_and_without_labels(sources: Iterable[Source]) -> list[list[Source]]:
    groups: tuple[list[Source], list[Source]] = [], []
    for source in sources:
        groups[source.y is None].append(source)
    return [group for group in groups if group]


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _select(selector: ReliableInstanceSelector, group: Sequence[Source], notes: list[str]) -> Selection:
    """Judge the sources together, and add any warning to `notes`."""
    X, labels = _stacked([source.X for source in group]), [source.y for source in group if source.y is not None]
    names = [source.domain for source in group]
    domains = np.repeat(np.array(names, object), [len(source.X) for source in group])
    title = names[0] if len(names) == 1 else f"{len(names)} sources"
    interval = 0.2 if sys.stderr.isatty() else 5
    with (
        blaming(*(source.path for source in group)),
        tqdm(
            desc=f"scoring {title}", total=len(X), unit=" rows", delay=1, mininterval=interval, unit_scale=True
        ) as bar,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", SelectionWarning)
        selection = selector.select(X, _stacked(labels) if labels else None, domains, progress=bar.update)
    notes += [f"{', '.join(names)}: {_caution(warning.message, X, selector.rule)}" for warning in caught]
    return selection


def _caution(warning: Warning | str, X: np.ndarray, rule: str) -> str:
    if not isinstance(warning, ScaleWarning):
        return str(warning)
    if rule == "default":
        return f"{warning.finding}; leave out --gamma, so that it is taken from the data."
    advice = f"change --gamma (try {warning.gamma:.2g}) or --beta"
    if 0.9 < (length := np.median(row_lengths(X))) < 1.1:
        return f"{warning.finding}; {advice}."
    return (
        f"{warning.finding}. The rows are not of unit length (the median is {length:.3g}), which the paper's gamma "
        f"expects. Pass --normalize to scale them, or {advice}."
    )


def _write_kept(selection: Selection, group: Sequence[Source], paths: dict[str, Path]) -> dict[str, pd.DataFrame]:
    """Return each domain's scores."""
    scores, start, frame = {}, 0, selection.to_frame()
    for source in group:
        rows = slice(start, start := start + len(source.X))
        source.file.write(selection.mask[rows], paths[source.domain])
        scores[source.domain] = frame.iloc[rows]
    return scores


def _score_table(scores: dict[str, pd.DataFrame]) -> pa.Table:
    # A spreadsheet would run a file name such as =cmd() as a formula; a leading apostrophe keeps it text.
    frames = [
        frame.assign(domain=f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name)
        for name, frame in scores.items()
    ]
    return pa.Table.from_pandas(pd.concat(frames), preserve_index=False)
