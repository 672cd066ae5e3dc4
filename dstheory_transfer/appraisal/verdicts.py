"""Put measured gains into words."""

from dstheory_transfer.appraisal.results import Gain

_ENOUGH_UNITS = 30  # with fewer, finding no gain says little
_SLIGHT = 0.02

NO_LABELS = "no labels", "No source row has a label, so the gain cannot be measured. Label the source to train on it."


def too_few(unit: str) -> tuple[str, str]:
    return "too few rows", (
        f"There are too few labelled target {unit} to tell whether selection helps. "
        f"Label more: at least {_ENOUGH_UNITS}, with several in each of two or more classes."
    )


def verdict_on(
    over_all: Gain, over_target: Gain, all_over_target: Gain, learns: bool, dropped: bool, units: int, unit: str
) -> tuple[str, str]:
    """Return the verdict and its sentence. `learns` says whether any model clearly beats guessing."""
    if learns and over_all.low > 0 and over_target.mean > 0:
        rest = "Train on the kept rows and the target together, with the weights."
        if over_target.low <= 0:
            return "gain", f"The kept rows beat the whole source, though not clearly the target alone. {rest}"
        return "gain", f"The kept rows beat both the whole source and the target alone. {rest}"
    if units < _ENOUGH_UNITS:
        return too_few(unit)
    if not learns:
        return "no signal", (
            "No model clearly beat guessing on held-out target rows, so no gain can be shown. "
            f"Check the target's labels and features, or label more {unit}."
        )
    if all(gain.mean <= 0 or gain.high < _SLIGHT for gain in (over_target, all_over_target)):
        return "target suffices", (
            "The source added nothing that could be measured over the target alone, so selection was not worth it. "
            "Training on the target alone is simpler."
        )
    if over_all.mean <= 0 or over_all.high < _SLIGHT:
        if not dropped:
            found = "it dropped next to nothing"
        elif over_all.high < 0:
            found = "the kept rows did worse than the whole source"
        else:
            found = "the whole source did about as well as the kept rows"
        return "not worth it", f"Selection was not worth it here: {found}. You can train on all the source's rows."
    return "unclear", (
        "The kept rows did better than the whole source, but not by enough to rule out luck or the target alone. "
        f"More labelled target {unit} would tell."
    )
