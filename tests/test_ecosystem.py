"""The selector, the classifier, the sampler and the splitter, against the real packages around them."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from joblib.externals.loky import get_reusable_executor
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dstheory_transfer import (
    ReliableInstanceSampler,
    ReliableInstanceSelector,
    TablePreparer,
    TargetKFold,
    TransferClassifier,
    _checks,
)

COLUMNS = ["a", "b", "c"]
QUICK = TransferClassifier(GaussianNB(), selector=ReliableInstanceSelector(rule="published", beta=0.6, gamma=0.3))
routing = pytest.mark.parametrize("routed", [False, True], ids=["routing off", "routing on"])


@pytest.fixture
def data():
    """Two sources and two targets, shuffled. A fifth of the source's labels are wrong."""
    rng = np.random.default_rng(0)
    domain, y = rng.permutation(np.repeat([1, 2, -1, -2], [100, 100, 20, 20])), rng.integers(2, size=240)
    X = (rng.normal(size=(240, 3)) + 2.5 * y[:, None]).astype("f4").astype(float)
    return X, y ^ ((domain >= 0) & (rng.random(240) < 0.2)), domain


@pytest.fixture
def skada():
    with config_context():  # its first import turns routing on for good
        import skada.datasets
        import skada.metrics
        import skada.model_selection
    with config_context(enable_metadata_routing=True):
        yield skada


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def select(X, y, domain, form=np.asarray, column=np.asarray):
    source, target = domain >= 0, domain < 0
    selector = ReliableInstanceSelector().fit(form(X[target]), column(y[target]))
    return selector.select(form(X[source]), column(y[source]), column(domain[source]))


def test_the_package_imports_none_of_them(python):
    code = """
        import sys, sklearn
        from dstheory_transfer import ReliableInstanceSampler, TargetKFold, TransferClassifier
        print({"imblearn", "polars", "skada", "torch"} & set(sys.modules))
        sampler = ReliableInstanceSampler()  # made before imbalanced-learn tells scikit-learn of fit_resample
        from imblearn.pipeline import make_pipeline
        sklearn.set_config(enable_metadata_routing=True)
        make_pipeline(sampler, "passthrough").fit([[0], [1]], [0, 1], sample_domain=[-1, -1])
        print(sampler.sample_indices_)
    """
    assert python(code).splitlines() == ["set()", "[0 1]"]


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 0}])
def test_each_target_row_is_tested_once_in_stratified_folds(data, options):
    X, y, domain = data
    y[np.flatnonzero(domain < 0)[:3]] = 2, 3, 3
    folds = list(TargetKFold(4, **options).split(X, y, sample_domain=domain))
    assert sorted(np.concatenate([test for _, test in folds])) == list(np.flatnonzero(domain < 0))
    assert all(sorted([*train, *test]) == list(range(240)) for train, test in folds)
    assert np.ptp([np.bincount(y[test], minlength=4) for _, test in folds], axis=0).max() == 1
    again, plain = (next(TargetKFold(4, **o).split(X, y, domain))[1] for o in (options, {}))
    assert np.array_equal(folds[0][1], again)
    assert np.array_equal(again, plain) == (not options)


@routing
def test_a_patient_stays_on_one_side_in_the_source_too(data, routed):
    X, y, domain = data
    patients = np.array([f"patient {row % 60}" for row in range(240)])
    with config_context(enable_metadata_routing=routed):
        cv = TargetKFold(3, sample_domain=None if routed else domain)
        how = {"params": {"sample_domain": domain, "groups": patients}} if routed else {"groups": patients}
        found = cross_validate(GaussianNB(), X, y, cv=cv, return_indices=True, **how)["indices"]
    assert sorted(np.concatenate(found["test"])) == list(np.flatnonzero(domain < 0))
    for train, test in zip(found["train"], found["test"], strict=True):
        assert np.array_equal(train, np.flatnonzero(~np.isin(patients, patients[test])))
        assert set(y[test]) == {0, 1}


@pytest.mark.parametrize(
    ("made", "passed", "message"),
    [
        ({}, {}, r"did not arrive. Use TargetKFold\(sample_domain=d\)"),
        ({}, {"groups": range(6)}, "groups .*missing sample_domain.* marks no target row"),
        ({}, {"groups": list("aabbcc")}, "groups .*missing sample_domain.* got 'a'"),
        ({"sample_domain": [1, -1]}, {}, "each of the 6 rows"),
        ({"sample_domain": [-1] * 6}, {"sample_domain": [-2] * 6}, "give it once"),
        ({}, {"sample_domain": [1, 1, 1, -1, -1, -1]}, "n_splits=5 is more than the target's labelled rows: it has 3"),
        ({"sample_domain": [-1] * 6}, {"groups": list("aaabbb")}, "the target's groups: it has 2"),
        ({"sample_domain": [-1] * 6}, {"groups": [1, 2, 3, 4, 5, None]}, "groups contains NaN"),
        ({"n_splits": 1}, {}, "n_splits must be .* got 1"),
        ({"random_state": 0}, {}, "without shuffle"),
    ],
)
def test_the_splitter_names_what_it_lacks(made, passed, message):
    with pytest.raises(ValueError, match=message):
        list(TargetKFold(**made).split(np.zeros((6, 1)), [0, 1] * 3, **passed))


@pytest.fixture(scope="module")
def workers():
    yield 2
    get_reusable_executor().shutdown()


@routing
def test_cross_validation_and_search_match_a_loop_by_hand(data, routed, workers):
    X, y, domain = data
    pipeline, name = make_pipeline(StandardScaler(), QUICK), "transferclassifier__sample_domain"
    by_hand = [
        clone(pipeline).fit(X[train], y[train], **{name: domain[train]}).score(X[test], y[test])
        for train, test in TargetKFold(2).split(X, y, domain)
    ]
    params, groups = ({"sample_domain": domain}, {}) if routed else ({name: domain}, {"groups": domain})
    with config_context(enable_metadata_routing=routed):
        assert list(cross_val_score(pipeline, X, y, cv=TargetKFold(2), params=params, **groups)) == by_hand
        how = {"cv": TargetKFold(2), "n_jobs": workers, "error_score": "raise"}
        found = cross_validate(pipeline, X, y, params=params, return_estimator=True, **how, **groups)
        search = GridSearchCV(pipeline, {"transferclassifier__selector__beta": [0.6, 1]}, scoring="accuracy", **how)
        search.fit(X, y, **params, **groups)
    assert list(found["test_score"]) == by_hand
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(np.mean(by_hand))
    assert {len(model[-1].selection_) for model in [*found["estimator"], search.best_estimator_]} == {200}


def test_a_sample_domain_that_reaches_only_the_splitter_is_not_lost_in_silence(data):
    with pytest.warns(UserWarning, match=r"params=\{'sample_domain': d\}"):
        cross_val_score(QUICK, *data[:2], groups=data[2], cv=TargetKFold(2))


def test_given_domains_the_score_is_the_targets(data):
    X, y, domain = data
    model, target = clone(QUICK).fit(*data), domain < 0
    right, weights = model.predict(X, sample_domain=domain) == y, np.arange(240)
    assert model.score(X, y, sample_domain=domain) == right[target].mean() > right.mean() == model.score(X, y)
    assert model.score(X, y, weights, sample_domain=domain, allow_source=True) == np.average(right, weights=weights)


def test_the_sampler_keeps_the_target_and_the_selected_rows(data):
    X, y, domain = data
    kept, sampler = domain < 0, ReliableInstanceSampler()
    kept[domain >= 0] = select(*data).mask
    X_kept, y_kept = sampler.fit_resample(X, y, sample_domain=domain)
    assert 150 < len(y_kept) < 230
    assert np.array_equal(sampler.sample_indices_, np.flatnonzero(kept))
    assert np.array_equal(np.c_[X_kept, y_kept], np.c_[X, y][kept])
    assert set(sampler.selection_.by_domain().index) == {1, 2}
    rows = ReliableInstanceSampler(target_share=0.5).fit(*data).sample_indices_
    assert np.array_equal(np.unique(rows), sampler.sample_indices_)
    assert (domain[rows] < 0).mean() == pytest.approx(0.5, abs=0.05)
    with pytest.raises(ValueError, match=r"target_share must be .* got 1"):
        ReliableInstanceSampler(target_share=1).fit(*data)


def test_the_sampler_in_an_imbalanced_learn_pipeline(data, workers):
    X, y, domain = data
    sampler, smote = ReliableInstanceSampler(), SMOTE(random_state=0)
    pipeline = make_sampling_pipeline(StandardScaler(), sampler, smote, LogisticRegression())
    with pytest.raises(ValueError, match=r"enable_metadata_routing=True\), then pipeline.fit\(X, y, sample_domain=d\)"):
        pipeline.fit(X, y, reliableinstancesampler__sample_domain=domain)
    with config_context(enable_metadata_routing=True):
        assert len(pipeline.fit(X, y, sample_domain=domain).predict(X)) == 240
        params = {"sample_domain": domain}
        assert min(cross_val_score(pipeline, X, y, cv=TargetKFold(2), params=params, n_jobs=workers)) > 0.85
    rows = clone(smote).fit_resample(*clone(sampler).fit_resample(StandardScaler().fit_transform(X), y, domain))
    assert pipeline[-1].coef_ == pytest.approx(LogisticRegression().fit(*rows).coef_)


def test_the_sampler_returns_what_it_was_given(data):
    X, y, domain = data
    sampler = ReliableInstanceSampler()
    frame = pd.DataFrame(X, columns=COLUMNS).astype({"a": "f4", "b": "Float64"}).rename(index="row {}".format)
    labels = pd.Series(y, frame.index, "category", "label")
    X_kept, y_kept = sampler.fit_resample(frame, labels, domain)
    pd.testing.assert_frame_equal(X_kept, frame.iloc[sampler.sample_indices_])
    pd.testing.assert_series_equal(y_kept, labels.iloc[sampler.sample_indices_])
    frame, labels = pl.from_pandas(frame), pl.Series("label", y)
    X_kept, y_kept = sampler.fit_resample(frame, labels, pl.Series(domain))
    assert X_kept.equals(frame[sampler.sample_indices_])
    assert y_kept.equals(labels[sampler.sample_indices_], check_names=True)
    X_kept, y_kept = sampler.fit_resample(sparse.coo_array(X), list(y), domain)
    assert np.array_equal(X_kept.toarray(), X[sampler.sample_indices_])
    assert y_kept == list(y[sampler.sample_indices_])


@pytest.mark.parametrize("model", [TransferClassifier(), ReliableInstanceSampler()], ids=["classifier", "sampler"])
def test_a_pickled_model_holds_no_row(data, model):
    model = clone(model).fit(*data)
    held = pickle.dumps(model.selection_)
    saved = pickle.dumps(model)

    def values_in(stored):
        return sum(value.tobytes() in stored or value.astype("f4").tobytes() in stored for value in data[0].flat)

    assert values_in(held) > 100
    assert values_in(saved) == 0
    assert pickle.dumps(model.selection_) == held  # the model in memory keeps its rows
    pd.testing.assert_frame_equal(pickle.loads(saved).selection_.to_frame(), model.selection_.to_frame())


@pytest.mark.filterwarnings("ignore:The `return_X_y` parameter")
def test_skadas_data_pipeline_splitter_and_scorers(skada):
    X, y, domain = skada.datasets.make_shifted_datasets(12, 6, shift="covariate_shift", noise=0.1, random_state=0)
    pipeline = skada.make_da_pipeline(StandardScaler(), QUICK, mask_target_labels=False).fit(X, y, sample_domain=domain)
    plain = make_pipeline(StandardScaler(), clone(QUICK)).fit(X, y, sample_domain=domain)
    assert np.array_equal(pipeline.predict_proba(X, sample_domain=domain), plain.predict_proba(X))
    assert pipeline.score(X, y, sample_domain=domain) == plain.score(X[domain < 0], y[domain < 0]) > 0.8
    adapted = make_pipeline(skada.CORALAdapter(), clone(QUICK)).fit(X, y, sample_domain=domain)
    assert adapted.score(X[domain < 0], y[domain < 0], sample_domain=domain[domain < 0]) > 0.8
    cv = skada.model_selection.SourceTargetShuffleSplit(2, test_size=0.3, random_state=0)
    how = {"cv": cv, "error_score": "raise", "params": {"sample_domain": domain}}
    own = cross_val_score(QUICK, X, y, **how)
    assert min(cross_val_score(plain, X, y, scoring=skada.metrics.PredictionEntropyScorer(), **how)) > -np.log(2)
    weighted = clone(QUICK).set_score_request(sample_weight=True)
    assert min(cross_val_score(weighted, X, y, scoring=skada.metrics.ImportanceWeightedScorer(), **how)) > 0.5
    how["params"]["target_labels"] = y
    supervised = skada.metrics.SupervisedScorer().set_score_request(sample_domain=True, target_labels=True)
    assert np.array_equal(cross_val_score(QUICK, X, y, scoring=supervised, **how), own)


@pytest.mark.parametrize("names", [[0, 1], [-1, 1]])
def test_skadas_masks_are_never_learnt(skada, data, names):
    X, y, domain = data
    y = np.array(names)[y]
    dataset = skada.datasets.DomainAwareDataset([(X[domain == d], y[domain == d], str(d)) for d in (1, 2, -1, -2)])
    model = clone(QUICK).fit(*dataset.pack(["1", "2"], ["-1", "-2"], mask_target_labels=False))
    assert (model.classes_.tolist(), len(model.selection_)) == (names, 200)
    with pytest.raises(ValueError, match=r"no labelled target row .* mask_target_labels=False"):
        model.fit(*dataset.pack(["1", "2"], ["-1", "-2"], mask_target_labels=True))
    with pytest.raises(ValueError, match="no labelled target row"):
        skada.make_da_pipeline(QUICK).fit(X, y.copy(), sample_domain=domain)
    with pytest.raises(ValueError, match="every row of domain 5 has it"):
        model.fit(*dataset.add_domain(X[:50], domain_name="bare").pack(["1", "bare"], ["-1"], mask_target_labels=False))


def test_a_minus_one_that_the_source_lacks_has_to_be_explained(data):
    X, y, domain = data
    masked = (domain < 0) & (np.arange(240) % 3 == 0)
    y[masked] = -1
    for model in (clone(QUICK), ReliableInstanceSampler()):
        with pytest.raises(ValueError, match=f"unlabelled=-1 to leave those {masked.sum()} rows out"):
            model.fit(X, y, domain)
    assert clone(QUICK).set_params(unlabelled=None).fit(X, y, domain).classes_.tolist() == [-1, 0, 1]
    model = clone(QUICK).set_params(unlabelled=-1).fit(X, y, domain)
    without = clone(QUICK).fit(X[~masked], y[~masked], domain[~masked])
    assert np.array_equal(model.predict_proba(X), without.predict_proba(X))
    assert model.score(X, y) == without.score(X[~masked], y[~masked])
    with pytest.raises(ValueError, match="may be skada's mark"):
        without.score(X[y < 1], y[y < 1])
    rows = ReliableInstanceSampler(unlabelled=-1).fit(X, y, domain).sample_indices_
    tested = np.concatenate([test for _, test in TargetKFold(unlabelled=-1).split(X, y, domain)])
    assert sorted(tested) == list(rows[domain[rows] < 0]) == list(np.flatnonzero((domain < 0) & ~masked))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["2", "1", "0", "unused"]), pl.Int8])
def test_polars_gives_what_numpy_gives(data, kind):
    X, y, domain = data
    frames = iter([COLUMNS, COLUMNS[::-1]])  # the source lists its columns the other way round

    def column(values):
        return pl.Series(values).cast(pl.String).cast(kind)

    selection = select(*data, lambda X: pl.DataFrame(X, COLUMNS).select(next(frames)), column)
    assert selection.reliability == pytest.approx(select(*data).reliability, abs=1e-4)
    frame = pl.DataFrame(X, COLUMNS)
    model = clone(QUICK).fit(frame, column(y), pl.Series(domain))
    assert list(model.feature_names_in_) == COLUMNS
    assert model.score(frame, column(y)) == clone(QUICK).fit(*data).score(X, y)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame.select(COLUMNS[::-1]))


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    ("cells", "message"),
    [([1, None], "NaN .* row 1, column 'b'"), ([True, None], "NaN .* 'b'"), (["x", "y"], "column 'b' .* got 'x'")],
)
def test_text_and_missing_cells_point_to_the_preparer(library, cells, message):
    frame = library.DataFrame({"a": [0.0, 1.0], "b": cells})
    for model in (TransferClassifier(), ReliableInstanceSampler()):
        with pytest.raises(ValueError, match=f"{message}.*TablePreparer"):
            model.fit(frame, [0, 1], [-1, -1])
    with pytest.raises(ValueError, match=f"{message}.*TablePreparer"):
        ReliableInstanceSelector().fit(frame, [0, 1])


def test_a_lazy_frame_and_a_null_label_are_named():
    frame, selector = pl.DataFrame({"a": [0.0, 1.0]}), ReliableInstanceSelector()
    with pytest.raises(ValueError, match=r"X_source is a polars LazyFrame; call its collect\(\)"):
        selector.fit(frame, [0, 1]).select(frame.lazy())
    with pytest.raises(ValueError, match=r"y_target contains NaN .* row 1"):
        selector.fit(frame, pl.Series(["a", None], dtype=pl.Categorical))


@pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")
@pytest.mark.parametrize("layout", ["to_dense", "to_sparse", "to_sparse_csr"])
@pytest.mark.parametrize("kind", ["float32", "float16", "bfloat16"])
def test_tensors_give_what_numpy_gives(torch, data, kind, layout):
    def form(X):
        return getattr(torch.tensor(X, dtype=getattr(torch, kind), requires_grad=True), layout)()

    X, y, domain = data
    X = form(X).detach().to_dense().float().numpy()
    assert select(X, y, domain, form, torch.tensor).reliability == pytest.approx(
        select(X, y, domain).reliability, abs=0.01
    )
    tensors = form(X), torch.tensor(y, dtype=torch.uint8), torch.tensor(domain)
    model = clone(QUICK).set_params(estimator=None)
    assert model.fit(*tensors).predict_proba(form(X)) == pytest.approx(
        model.fit(X, y, domain).predict_proba(X), abs=0.01
    )
    sampler = ReliableInstanceSampler()
    X_kept, y_kept = sampler.fit_resample(*tensors)
    assert torch.equal(y_kept, tensors[1][sampler.sample_indices_])
    assert torch.equal(X_kept, form(X[sampler.sample_indices_])) if layout == "to_dense" else sparse.issparse(X_kept)


def test_labels_may_be_a_list_of_tensors(torch):
    selector = ReliableInstanceSelector().fit(np.eye(6), list(torch.arange(6) % 2))
    assert selector.classes_.tolist() == [0, 1]


def test_the_table_preparer_takes_a_tensor(torch):
    X = torch.tensor([[0.5], [1.5], [2.5]], requires_grad=True)
    assert TablePreparer().fit_transform(X).ravel().tolist() == pytest.approx(np.array([-1, 0, 1]) * 1.5**0.5)


def test_a_search_can_set_the_default_selectors_parameters():
    assert TransferClassifier().set_params(selector__beta=0.5).selector.beta == 0.5


def test_tensors_and_polars_pass_through_cross_validation(torch, data):
    def scores(X, y, domain):
        return list(cross_val_score(QUICK, X, y, cv=TargetKFold(2), groups=domain, params={"sample_domain": domain}))

    assert scores(*data) == scores(*map(torch.tensor, data)) == scores(pl.DataFrame(data[0]), *map(pl.Series, data[1:]))


def test_a_tensor_on_the_cpu_is_not_copied(torch):
    tensor = torch.ones(5, 3, requires_grad=True)
    assert _checks.as_rows(tensor, "X").ctypes.data == tensor.data_ptr()
    assert _checks.as_labels(list(torch.tensor([4, 4, 2])), 3, "y")[1] == [4, 2]


@pytest.mark.parametrize("form", [np.asarray, pd.Categorical, pl.Series])
def test_many_text_labels_take_little_more_memory_than_their_codes(form, monkeypatch):
    monkeypatch.setattr(_checks, "_BLOCK", 1000)
    y = form(np.repeat(["dog", "cat", "dog", "eel"], 25_000))
    _checks.as_codes(y[:9], 9, "y")
    tracemalloc.start()
    codes, labels = _checks.as_codes(y, 100_000, "y")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (labels, list(codes[::25_000])) == (["dog", "cat", "eel"], [0, 1, 0, 2])
    assert peak < 1.5 * codes.nbytes
