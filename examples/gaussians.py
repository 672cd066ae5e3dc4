"""The paper's two-dimensional experiment (§4.1 of Lv et al.). It saves its plot as gaussians.png.

The paper gives no means or spreads, so ours are chosen. Its rule ignores the source's labels, so it helps only where
the source's best boundary is curved: on the left, one class is tall and the other wide. On the right they are alike.
"""

from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from dstheory_transfer import ReliableInstanceSelector
from dstheory_transfer.datasets import make_gaussians
from dstheory_transfer.report import plot_plane

figure = Figure(figsize=(11, 6), layout="constrained")
for ax, title in zip(figure.subplots(1, 2), ["unequal spreads", "equal spreads"], strict=True):
    X, y, X_target, y_target, X_test, y_test = make_gaussians(equal_spreads=title == "equal spreads")
    selection = ReliableInstanceSelector.as_published().fit(X_target, y_target).select(X)

    models = {}
    for name, rows in [("all rows", slice(None)), ("kept rows", selection.mask)]:
        model = LogisticRegression().fit(X[rows], y[rows])
        models[f"{name}: {model.score(X_test, y_test):.1%}"] = model
    print(f"{title}: {', '.join(models)}")

    plot_plane(ax, selection, (X, y), (X_target, y_target), models)
    ax.set_title(title)
figure.savefig("gaussians.png", dpi=120)
