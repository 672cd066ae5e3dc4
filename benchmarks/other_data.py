"""The protocol of quality.py on other kinds of data: two tables, and TF-IDF text.

    python other_data.py [the options of quality.py]

A table's missing cells get the column's median, and its columns are standardised, over all domains together.
"""

import sys

import numpy as np
import pandas as pd
import quality
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import normalize, scale

SUITES = "wine_quality,heart_disease,amazon_reviews_text"


def load_suite(folder):
    if texts := {path.stem: pd.read_csv(path) for path in sorted(folder.glob("*.csv"))}:
        labels = {name: table["label"] for name, table in texts.items()}
        X = TfidfVectorizer(max_features=5000, sublinear_tf=True).fit_transform(pd.concat(texts.values())["text"])
        X = X.astype("f4").toarray()
    else:
        files = {path.stem: np.load(path) for path in sorted(folder.glob("*.npz"))}
        labels = {name: file["y"] for name, file in files.items()}
        X = normalize(
            scale(SimpleImputer(strategy="median").fit_transform(np.vstack([f["X"] for f in files.values()])))
        )
    y = np.unique(np.concatenate(list(labels.values())), return_inverse=True)[1]
    ends = np.cumsum([len(part) for part in labels.values()])[:-1]
    return dict(zip(labels, zip(np.split(X, ends), np.split(y, ends), strict=True), strict=True))


if __name__ == "__main__":
    quality.load_suite = load_suite
    sys.argv[1:1] = ["--suites", SUITES]
    quality.main()
