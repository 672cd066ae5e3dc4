"""How long does the default rule take, beside its rivals, and as the source grows?

    OPENBLAS_NUM_THREADS=1 python selection_speed.py

The tasks are those of quality.py, with seed 0. The rivals are up to ten times slower with more BLAS threads.
"""

import itertools
import time
import warnings

import numpy as np
import pandas as pd
import quality

from dstheory_transfer import ReliableInstanceSelector

METHODS = ["default", "cleanlab_labels", "knn_shapley_tuned"]


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def beside_rivals():
    rows = []
    for suite, scenario in itertools.product(quality.SUITES.split(","), quality.SCENARIOS.split(",")):
        for number, (task, _, _) in enumerate(quality.runs(quality.DATA / suite, scenario, range(1))):
            if number == 0:  # compile and import
                for name in METHODS[:2]:
                    quality.METHODS[name](task)
            rows.append({"suite": suite} | {name: seconds(quality.METHODS[name], task) for name in METHODS})
    runs = pd.DataFrame(rows).set_index("suite")
    table = pd.concat([runs.groupby("suite", sort=False).mean(), runs.mean().to_frame("all runs").T])
    ratios = table[METHODS[1:]].div(table["default"], axis=0).round(1)
    print(ratios.assign(default_ms=(1000 * table["default"]).round()).to_string())


def as_the_source_grows():
    rng = np.random.default_rng(0)
    centres, drift = rng.normal(0, 0.4, (2, 10, 64)).astype("f4")

    def draw(rows, means):
        y = rng.integers(0, 10, rows)
        return rng.standard_normal((rows, 64), "f4") + means[y], y

    selector = ReliableInstanceSelector().fit(*draw(200, centres + drift))
    for rows in (10_000, 100_000, 1_000_000):
        print(f"{rows:>9,} rows of 64 features, 10 classes: {seconds(selector.select, *draw(rows, centres)):.2f} s")


if __name__ == "__main__":
    warnings.filterwarnings("ignore")
    beside_rivals()
    as_the_source_grows()
