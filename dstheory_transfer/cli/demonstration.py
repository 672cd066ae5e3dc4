"""The demo subcommand: the paper's Gaussians, and digits with planted damage."""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from dstheory_transfer.cli.output import staged
from dstheory_transfer.datasets import Task, make_damaged_digits, make_gaussians
from dstheory_transfer.report import plot_ignorance, plot_plane
from dstheory_transfer.selection import Selection
from dstheory_transfer.selector import ReliableInstanceSelector

_DIGITS_GAMMA = 2.5  # digits lie so close together that the paper's 0.7 keeps nearly every row


def run(out: Path | None) -> None:
    figures = {"gaussians.png": _gaussians(), "digits.png": _digits()}
    click.echo("\nBoth tasks are built to suit this rule. On real data it often loses to keeping every row.")
    if out is None:
        click.echo("Pass --out DIR to save the pictures.")
        return
    with staged(out, list(figures)) as folder:
        for name, figure in figures.items():
            figure.savefig(folder / name, dpi=120)
    click.echo(f"wrote {', '.join(str(out / name) for name in figures)}")


def _compare(task: Task, selector: ReliableInstanceSelector) -> tuple[Selection, dict[str, LogisticRegression]]:
    """Select, train with and without selection, and print the outcome."""
    selection = selector.fit(task.X_target, task.y_target).select(task.X_source, task.y_source)
    click.echo(
        f"  kept {len(selection.indices)} of {len(selection)} source rows, given {len(task.y_target)} target rows"
    )
    models = {}
    for name, rows in (("before (all rows)", np.arange(len(selection))), ("after (kept rows)", selection.indices)):
        model = LogisticRegression().fit(task.X_source[rows], task.y_source[rows])
        accuracy = model.score(task.X_test, task.y_test)
        click.echo(f"  accuracy {name}: {accuracy:.1%}")
        models[f"{name}: {accuracy:.1%}"] = model
    return selection, models


def _gaussians() -> Figure:
    click.echo("The paper's two Gaussians (the means and spreads are our choice)")
    task = make_gaussians()
    selection, models = _compare(task, ReliableInstanceSelector.as_published())
    figure = Figure(figsize=(7, 6), layout="constrained")
    ax = figure.add_subplot(title="Keeping the source rows near the target turns the boundary")
    plot_plane(ax, selection, (task.X_source, task.y_source), (task.X_target, task.y_target), models)
    return figure


def _digits() -> Figure:
    task, damaged = make_damaged_digits()
    click.echo(f"\nDigits, with {damaged.sum()} source images turned on their side (gamma = {_DIGITS_GAMMA})")
    selector = ReliableInstanceSelector.as_published(gamma=_DIGITS_GAMMA)
    selection, _ = _compare(task, selector)
    dropped, order = ~selection.mask, np.argsort(selection.ignorance)
    click.echo(
        f"  dropped {dropped[damaged].mean():.1%} of the damaged rows and {dropped[~damaged].mean():.1%} of the rest"
    )
    click.echo(f"\nWhy the least reliable row was dropped:\n{selection.explain(int(order[-1]))}")
    figure = Figure(figsize=(7, 6), layout="constrained")
    histogram, *strips = figure.subplots(3, height_ratios=[4, 1, 1])
    plot_ignorance(histogram, selection, np.where(damaged, "turned on its side", "upright"), selector.beta)
    for ax, name, flags in zip(strips, ("kept", "dropped"), (selection.mask, dropped), strict=True):
        images = task.X_source[flags][:14].reshape(-1, 8, 8)
        ax.imshow(np.hstack(list(np.pad(images, ((0, 0), (1, 1), (1, 1))))), cmap="gray_r")
        ax.set(title=f"the first {name} rows", xticks=[], yticks=[])
    return figure
