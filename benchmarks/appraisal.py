"""Is the appraisal honest, and are its weights good? Both are checked on target rows that it never saw.

    python appraisal.py [--seeds 10 13] [--suites ...] [--shuffled] [--forest]

The tasks and the learners are those of quality.py and other_data.py. Each seed takes one pair of domains for each
suite and scenario. Scores are balanced accuracy, in points.

    over ...    what the kept rows, with their weights, gain over a rival on unseen rows; `plain`: in plain accuracy
    worse ...   how often, in %, they lose over 2 points to it
    said ...    the appraisal's estimate of that gain; `margin` is half its interval
    covers ...  how often, in %, the interval holds the gain on unseen rows
    all         the rival that takes every source row, with weights chosen the same way
"""

import argparse
import itertools
import time
import warnings
from functools import cache

import numpy as np
import other_data
import pandas as pd
import quality
from sklearn.metrics import balanced_accuracy_score

from dstheory_transfer import ReliableInstanceSelector
from dstheory_transfer.appraisal import Rows, appraise

TABLES = "heart_disease", "wine_quality"
SUITES = ",".join([*TABLES, "office_caltech_surf", "mnist_usps", "coil20", "msrc_voc", "amazon_reviews"])
load_arrays = quality.load_suite


def tasks(suite, seeds):
    quality.load_suite = cache(other_data.load_suite if suite in TABLES else load_arrays)
    for number, (place, scenario) in itertools.product(seeds, enumerate(quality.SCENARIOS.split(","))):
        seed = 4 * number + place
        if runs := list(quality.runs(quality.DATA / suite, scenario, range(seed, seed + 1))):
            yield scenario, seed, *runs[np.random.default_rng(seed).integers(len(runs))][:2]


def appraised(task, y_target, kept=None):
    selector, classes = ReliableInstanceSelector(), np.arange(max(task.y_source.max(), y_target.max()) + 1)
    if kept is None:
        kept = selector.fit(task.X_target, y_target).select(task.X_source, task.y_source).mask
    return kept, appraise(selector, Rows(task.X_target, y_target), Rows(task.X_source, task.y_source), kept, classes)


def unseen_scores(task, y_test, weights):
    """Return balanced and plain accuracy. As a user trains: a target row has the weight 1."""
    rows = weights > 0
    X, y = np.r_[task.X_source[rows], task.X_target], np.r_[task.y_source[rows], task.y_target]
    guess = quality.fit_predict(X, y, task.X_unlabelled, np.r_[weights[rows], np.ones(len(task.y_target))])
    return 100 * np.array([balanced_accuracy_score(y_test, guess), np.mean(guess == y_test)])


def measure(task, y_test):
    start = time.process_time()
    kept, said = appraised(task, task.y_target)
    line = {"seconds": time.process_time() - start, "verdict": said.verdict}
    every = np.ones_like(kept)
    rivals = {
        "all": appraised(task, task.y_target, every)[1].weights[task.y_source],
        "target": 0.0 * kept,
        "kept unweighted": 1.0 * kept,
        "all unweighted": 1.0 * every,
    }
    ours = unseen_scores(task, y_test, kept * said.weights[task.y_source])
    for name, weights in rivals.items():
        gain, plain = ours - unseen_scores(task, y_test, weights)
        line |= {f"over {name}": gain, f"plain over {name}": plain, f"worse than {name}": 100.0 * (gain < -2)}
        if interval := {"all": said.over_all, "target": said.over_target}.get(name):
            line[f"said {name}"], line[f"margin {name}"] = 100 * interval.mean, 100 * (interval.high - interval.mean)
            line[f"covers {name}"] = 100.0 * (interval.low - 1e-9 <= gain / 100 <= interval.high + 1e-9)
    return line


def measure_shuffled(task, seed):
    said = appraised(task, np.random.default_rng(seed).permutation(task.y_target))[1]
    line = {"verdict": said.verdict}
    for name, gain in {"all": said.over_all, "target": said.over_target}.items():
        if gain:
            line |= {f"said {name}": 100 * gain.mean, f"above 0 {name}": 100.0 * (gain.low > 0)}
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--suites", default=SUITES)
    parser.add_argument("--seeds", type=int, nargs=2, default=(10, 13), help="the first, and the one after the last")
    parser.add_argument("--shuffled", action="store_true", help="shuffle the target's labels")
    parser.add_argument("--forest", action="store_true", help="train a forest with the weights")
    parser.add_argument("--csv", help="also write every run here")
    args = parser.parse_args()
    quality.learner = quality.LEARNERS["forest" if args.forest else "logistic"]
    warnings.filterwarnings("ignore", module="sklearn")
    table = pd.DataFrame(
        {"suite": suite, "scenario": scenario}
        | (measure_shuffled(task, seed) if args.shuffled else measure(task, y_test))
        for suite in args.suites.split(",")
        for scenario, seed, task, y_test in tasks(suite, range(*args.seeds))
    )
    if args.csv:
        table.to_csv(args.csv, index=False)
    for by in ("suite", "scenario", lambda _: f"all {len(table)} runs"):
        print(table.groupby(by, sort=False).mean(numeric_only=True).round(1).T.to_string(), end="\n\n")
    print(table["verdict"].value_counts().to_string())


if __name__ == "__main__":
    main()
