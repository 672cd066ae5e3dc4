"""Put measured gains into words."""

from typing import NamedTuple

from dstheory_transfer.appraisal.results import Gain

_ENOUGH_UNITS = 30  # with fewer, finding no gain says little
_SLIGHT, _FAIR, _LARGE = 0.02, 0.05, 0.1  # gains, in the units of the score

NO_LABELS = "no labels", "No source row has a label, so the gain cannot be measured. Label the source to train on it."


def too_few(unit: str) -> tuple[str, str]:
    return "too few rows", (
        f"There are too few labelled target {unit} to tell whether selection helps. "
        f"Label more: at least {_ENOUGH_UNITS}, with several in each of two or more classes."
    )


def _is_nothing(gain: Gain, doubt: float) -> bool:
    """A loss counts as no gain, unless the interval reaches up to `doubt`."""
    return gain.high < (doubt if gain.mean <= 0 else _SLIGHT)


class Findings(NamedTuple):
    over_all: Gain
    over_target: Gain
    over_full: Gain  # over all rows at full weight
    all_over_target: Gain
    learns: bool  # whether any model clearly beats guessing
    dropped: bool  # whether any row was
    units: int
    unit: str

    def verdict(self) -> tuple[str, str]:
        """Return the verdict and its sentence."""
        advice = "Train on the kept rows and the target together, with the weights"
        if self.learns and self.over_all.low > 0 and self.over_target.mean > 0:
            target = "and" if self.over_target.low > 0 else "though not clearly"
            return "gain", f"The kept rows beat the whole source, {target} the target alone. {advice}."
        if self.units < _ENOUGH_UNITS:
            return too_few(self.unit)
        if not self.learns:
            return "no signal", (
                "No model clearly beat guessing on held-out target rows, so no gain can be shown. "
                f"Check the target's labels and features, or label more {self.unit}."
            )
        if _is_nothing(self.over_target, _FAIR) and _is_nothing(self.all_over_target, _FAIR):
            return "target suffices", (
                "The source added nothing measurable to the target alone, so selection was not worth it. "
                "You can train on the target alone."
            )
        if self.over_all.high < 0:
            return "not worth it", (
                "Selection was not worth it here: the kept rows did worse than the whole source. "
                "Train on all its rows, and choose their weight by cross-validation on the target."
            )
        advice += ": that clearly beat all rows at full weight." if self.over_full.low > 0 else "."
        if not self.dropped:
            return "not worth it", f"Selection was not worth it here: it found next to nothing to drop. {advice}"
        if _is_nothing(self.over_all, _LARGE):
            found = "the whole source, at its best weight, did about as well"
            return "not worth it", f"Selection was not worth it here: {found}. {advice}"
        return "unclear", f"It would take more labelled target {self.unit} to tell whether selection helps. {advice}"
