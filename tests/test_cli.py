"""The command: the files that it reads and writes, and what it says."""

import os
import re
import signal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dstheory_transfer import ReliableInstanceSelector
from dstheory_transfer.cli import main
from dstheory_transfer.datasets import make_damaged_digits

COLUMNS = ["width", "height", "depth"]


def table(rows, spread):
    y = np.arange(rows) % 2
    X = (np.random.default_rng(rows).normal(0, spread, (rows, 3)) + y[:, None]).round(2)
    return pd.DataFrame(X, columns=COLUMNS).assign(label=np.array(["cat", "dög"])[y])


SOURCE, TARGET = table(30, 1), table(16, 0.3)
EXPECTED = ReliableInstanceSelector.as_published().fit(TARGET[COLUMNS], TARGET["label"]).select(SOURCE[COLUMNS])


def save(frame, name):
    if name.endswith(".npz"):
        np.savez(name, X=frame[COLUMNS].to_numpy(), y=frame["label"].to_numpy(str))
    elif name.endswith(".parquet"):
        frame.to_parquet(name)
    else:
        frame.to_csv(name, index=False)
    return name


def load(name):
    if name.endswith(".npz"):
        with np.load(name) as file:
            return pd.DataFrame(file["X"], columns=COLUMNS).assign(label=file["y"])
    return pd.read_parquet(name) if name.endswith(".parquet") else pd.read_csv(name)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(SOURCE, "source.csv")
    save(TARGET, "target.csv")
    return tmp_path


def select(*arguments, target="target.csv", out="out", published=True):
    return main(["select", *arguments, "--target", target, "--out", out, *["--as-published"] * published])


def assert_expected_scores():
    scores = pd.read_csv("out/scores.csv")
    assert scores["keep"].tolist() == EXPECTED.mask.tolist()
    assert scores["ignorance"].to_numpy() == pytest.approx(EXPECTED.ignorance, abs=1e-6)


@pytest.fixture
def refused(folder, capsys):
    def check(shown, *arguments, **options):
        before = sorted(folder.rglob("*"))
        assert select(*arguments, **options) != 0
        printed = capsys.readouterr()
        assert re.fullmatch(f"error: .*{shown}.*\n", printed.err), printed.err
        assert not printed.out
        assert sorted(folder.rglob("*")) == before

    return check


def rewrite(path, change):
    path.write_bytes(change(path.read_text(encoding="utf-8")).encode())


def on_line(number, change):
    return lambda text: "\n".join(change(x) if i == number else x for i, x in enumerate(text.split("\n"), 1))


@pytest.mark.parametrize("target", ["npz", "csv", "parquet"])
@pytest.mark.parametrize("source", ["npz", "csv", "parquet"])
def test_each_format_gives_the_librarys_result(folder, source, target):
    assert select(save(SOURCE, f"source.{source}"), target=save(TARGET, f"target.{target}")) == 0
    assert_expected_scores()
    header, *lines = (folder / "out/scores.csv").read_text().splitlines()
    assert header == "domain,row,keep,ignorance,conflict,reliability,reason"
    assert {(line.split(",")[2], line.split(",")[-1]) for line in lines} == {("true", "kept"), ("false", "unfamiliar")}
    assert load(f"out/source.kept.{source}").to_numpy().tolist() == SOURCE[EXPECTED.mask].to_numpy().tolist()


FORMS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "semicolons and quotes": lambda text: re.sub(r"[^;\n]+", r'"\g<0>"', text.replace(",", ";")),
    "a title that nearly fills its row": lambda text: "Pets,2020,draft,\n" + text,
    "tabs": lambda text: text.replace(",", "\t"),
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "mixed line endings": lambda text: text.replace("\n", "\r\n", 5),
    "a title": lambda text: "Pets, 2020\n\n" + text,
    "a padded title": lambda text: "Pets,,,\r\n,,,\r\n\r\n" + text,
    "a title of two lines": lambda text: '"Pets\nof 2020",,,\n' + text,
    "blank rows": on_line(4, lambda line: f"{line}\n\n  \n,,,\n,"),
    "upper case": str.upper,
    "spaces": lambda text: text.replace(",", " , "),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "a closing comma": lambda text: text.replace("\n", ",\n"),
    "pandas' index": lambda text: re.sub(r"(?m)^(?=.)", lambda line: f"{line.start() or ''},", text),
    "labels typed unevenly": lambda text: text.replace("ö", "o\u0308", 3).replace("cat", "Cat.", 3),
}


@pytest.mark.parametrize("name", ["source.csv", "target.csv"])
@pytest.mark.parametrize("form", FORMS)
def test_a_csv_as_people_save_it_gives_the_same_result(folder, name, form):
    rewrite(folder / name, FORMS[form])
    assert select("source.csv") == 0
    assert_expected_scores()


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (lambda _: "", "the file is empty"),
        (lambda text: text.split("\n")[0], "a header but no rows"),
        (lambda text: text.split("\n")[0] + "\n\n", "a header but no rows"),
        (lambda text: text[:-9], "line 31 has 3 cells, but the header has 4"),
        (lambda text: text + "1,2,3,cat,5", "line 32 has 5 cells"),
        (lambda text: text.replace("label", "").replace(",\n", "\n"), "line 2 has 4 cells, but the header has 3"),
        (lambda text: re.sub(",(cat|dög)", "", text.split("\n", 1)[1]), "holds numbers; add a header"),
        (lambda text: text.replace("width", "girth"), "'width' is missing"),
        (lambda text: text.replace("width", "Depth"), "'depth' stands twice"),
        (on_line(6, lambda _: '1,2,3,"cat'), "line 6 has a quote that is not closed"),
        (on_line(6, lambda _: "1,tall,3,cat"), "'height' has 'tall' in row 5"),
        (on_line(6, lambda _: "1,,3,cat"), "'height' has an empty cell in row 5"),
        (on_line(6, lambda _: "1,inf,3,cat"), "'height' has 'inf' in row 5"),
        (on_line(6, lambda _: '1,"1,234",3,cat'), "decimals or thousands"),
        (lambda text: text + "1,2,3,cat\n" * 150 + '"1,2,3,cat\n1 "x",2,3,cat', "line 182 has a quote"),
        (lambda _: "true,0.5,1\nfalse,0.2,1\n", "add a header"),
        (on_line(6, lambda _: f"1,{'x' * 200_000},3,cat"), r"'height' has 'x{1,20}\.\.\.x{1,20}' in row 5"),
    ],
)
def test_a_bad_csv_gets_one_line_and_no_output(folder, refused, change, shown):
    save(SOURCE, "good.csv")
    rewrite(folder / "source.csv", change)
    refused(f"source.csv: .*{shown}", "good.csv", "source.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(refused, encoding):
    SOURCE.to_csv("source.csv", index=False, encoding=encoding)
    refused("not UTF-8", "source.csv")


@pytest.mark.parametrize("name", ["cut.npz", "cut.parquet"])
def test_a_truncated_file_is_named(folder, refused, name):
    os.truncate(save(SOURCE, name), 300)
    refused(f"{name}: .*cut short", name)


@pytest.mark.parametrize(
    ("arrays", "shown"),
    [
        ({"features": np.ones((2, 3))}, r"no array 'X', only \['features'\]"),
        ({"X": np.ones((2, 4))}, "4 features, but the target has 3"),
        ({"X": np.full((2, 3), np.nan)}, "NaN"),
        ({"X": np.ones((2, 3)), "y": np.array(["a", "b"], object)}, "Python objects"),
    ],
)
def test_bad_arrays_are_named(refused, arrays, shown):
    np.savez("bad.npz", **arrays)
    refused(f"bad.npz: .*{shown}", "bad.npz")


def test_bad_arguments_are_named(folder, refused):
    (folder / "source.txt").touch()
    refused("does not exist", "nowhere.csv")
    refused("must end in .npz", "source.txt")
    refused("given as a source twice", "source.csv", "./source.csv")
    refused("beta must be a number from 0 to 1", "source.csv", "--beta", "2")
    refused("no label column 'kind'", "source.csv", "--label", "kind")
    refused("no file has 'idd'", "source.csv", "--ignore", "idd")
    refused("no file has 'kind'", save(SOURCE, "source.npz"), "--label", "kind", target=save(TARGET, "target.npz"))
    refused("continuous values", "source.csv", "--label", "width", "--ignore", "label")


def test_an_input_is_never_overwritten(refused):
    refused("is an input", save(SOURCE, "scores.csv"), out=".")


def test_a_failure_while_writing_leaves_the_last_result(folder, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    assert select("source.csv") == 0
    before = [path.read_bytes() for path in sorted(folder.glob("out/*"))]
    monkeypatch.setattr("dstheory_transfer.cli.selecting.write_csv", full)
    assert select("source.csv", "--beta", "0.01") == 1
    assert [path.read_bytes() for path in sorted(folder.glob("out/*"))] == before


def test_columns_are_matched_by_name_and_others_are_carried_as_they_were(capsys):
    source = SOURCE[["label", *COLUMNS[::-1]]].assign(id=[f"{i:03}" for i in range(30)], note='a "b",\nc')
    assert select(save(source, "source.csv"), "--ignore", "ID", target=save(TARGET.assign(id=7), "target.csv")) == 0
    assert_expected_scores()
    kept = pd.read_csv("out/source.kept.csv", dtype={"id": str})
    assert kept.to_numpy().tolist() == source[EXPECTED.mask].to_numpy().tolist()
    assert "no column 'note'" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"sep": ";", "decimal": ","}, {"sep": "\t", "decimal": ","}, {"sep": "\t"}])
@pytest.mark.parametrize("extra", [{}, {"note": "one, two, three, four, five"}])
def test_commas_within_cells_are_no_delimiter(options, extra):
    SOURCE[COLUMNS].assign(**extra).to_csv("source.csv", index=False, **options)
    assert select("source.csv") == 0
    assert_expected_scores()


def test_the_wine_files_are_read_as_published(shared):
    red, white = (str(shared / f"data/wine_quality/raw/winequality-{colour}.csv") for colour in ("red", "white"))
    assert select(red, "--label", "quality", target=white) == 0
    mask = pd.read_csv("out/scores.csv")["keep"]
    assert mask.any()
    kept, given = (pd.read_csv(path, sep=";") for path in ("out/winequality-red.kept.csv", red))
    assert kept.to_numpy().tolist() == given[mask].to_numpy().tolist()


def test_in_the_papers_rule_a_missing_label_stops_a_target_but_not_a_source(refused, capsys):
    name = save(SOURCE.assign(label=SOURCE["label"].mask(SOURCE.index == 4)), "gaps.csv")
    refused("'label' has an empty cell in row 5", "source.csv", target=name)
    assert select(name) == 0
    assert_expected_scores()
    assert "'label' has an empty cell in row 5" in capsys.readouterr().err


def test_long_whole_numbers_stay_different_classes():
    assert (
        select("source.csv", target=save(TARGET.assign(label=[f"{10**19 + i % 2}" for i in range(16)]), "t.csv")) == 0
    )
    assert_expected_scores()


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(30, name="id"), pd.RangeIndex(100, 160, 2), pd.Index(SOURCE["width"], name="w")]
)
def test_kept_parquet_rows_keep_their_index(index):
    assert select(save(SOURCE.set_axis(index), "source.parquet")) == 0
    assert_expected_scores()
    pd.testing.assert_frame_equal(load("out/source.kept.parquet"), SOURCE.set_axis(index)[EXPECTED.mask])


def test_parquet_text_may_be_stored_as_views():
    pq.write_table(
        pa.table(SOURCE[COLUMNS]).append_column("label", pa.array(list(SOURCE["label"]), pa.string_view())), "s.parquet"
    )
    assert select("s.parquet") == 0
    assert load("out/s.kept.parquet")["label"].tolist() == SOURCE["label"][EXPECTED.mask].tolist()


@pytest.mark.parametrize(("scale", "dtype"), [(1e200, float), (1e-200, float), (3, np.longdouble), (3, ">f8")])
def test_normalize_undoes_any_scale(scale, dtype):
    np.savez("scaled.npz", X=SOURCE[COLUMNS].to_numpy(dtype) * scale, y=np.ones(30, ">i4"))
    assert select("source.csv", "scaled.npz", "--normalize") == 0
    ignorance = pd.read_csv("out/scores.csv")["ignorance"].to_numpy()
    assert ignorance[30:] == pytest.approx(ignorance[:30], abs=1e-6)


def test_a_killed_run_leaves_nothing(monkeypatch, folder):
    monkeypatch.setattr("dstheory_transfer.cli.selecting.write_csv", lambda *_: signal.raise_signal(signal.SIGTERM))
    before = sorted(folder.rglob("*"))
    assert select("source.csv") == 130
    assert sorted(folder.rglob("*")) == before


def test_each_source_is_a_domain_whose_name_stays_text(folder):
    for name in "ab":
        (folder / name).mkdir()
    assert select(save(SOURCE[:2], "a/x.csv"), save(SOURCE[:3], "b/x.csv"), save(SOURCE[:1], "=1+1.csv")) == 0
    scores = pd.read_csv("out/scores.csv")
    assert scores["domain"].tolist() == ["a-x"] * 2 + ["b-x"] * 3 + ["'=1+1"]
    assert scores["row"].tolist() == [0, 1, 0, 1, 2, 0]


def test_raw_resnet_features_get_advice_that_works(shared, capsys):
    source, target = (str(shared / f"data/office_caltech_resnet50/{name}.npz") for name in ("caltech", "webcam"))
    assert select(source, target=target) == 0
    assert re.search("every source row as far.*--normalize.*--gamma.*--beta", capsys.readouterr().err)
    assert select(source, "--normalize", target=target) == 0
    assert not capsys.readouterr().err
    assert pd.read_csv("out/scores.csv")["keep"].mean() == pytest.approx(0.985, abs=5e-4)


by_default = partial(select, target="known.csv", published=False)
KNOWN, GOOD = table(60, 0.3), table(400, 0.3)
NOISY = GOOD.assign(label=GOOD["label"].mask(GOOD.index % 10 == 0, "dög"))
USELESS = table(300, 0.3).assign(label=np.random.default_rng(0).choice(["cat", "dög"], 300))


@pytest.fixture
def library():
    save(KNOWN, "known.csv")
    return ReliableInstanceSelector().fit(KNOWN[COLUMNS], KNOWN["label"])


def assert_scores_of(selection, rows=slice(None)):
    scores = pd.read_csv("out/scores.csv")[rows]
    assert scores["reason"].tolist() == selection.reason.tolist()
    assert scores["reliability"].to_numpy() == pytest.approx(selection.reliability, abs=1e-4)


@pytest.mark.parametrize("ending", ["npz", "csv", "parquet"])
def test_the_default_rule_gives_the_librarys_result(library, capsys, ending):
    assert by_default(save(NOISY, f"noisy.{ending}")) == 0
    assert_scores_of(library.select(NOISY[COLUMNS], NOISY["label"]))
    printed = capsys.readouterr()
    assert "rule: default, with beta from the data" in printed.out
    assert not printed.err


def test_the_summary_estimates_the_share_of_wrong_labels(capsys):
    task, states = make_damaged_digits()
    upright = states != "turned"
    np.savez("digits.npz", X=task.X_source[upright], y=task.y_source[upright])
    np.savez("known.npz", X=task.X_target, y=task.y_target)
    assert by_default("digits.npz", target="known.npz") == 0
    share = float(re.search(r"an estimated ([\d.]+)% are wrong", capsys.readouterr().out)[1]) / 100
    assert share == pytest.approx(np.mean(states[upright] == "mislabelled"), abs=0.07)


def test_sources_are_judged_together_and_a_useless_one_is_dropped(library, capsys):
    assert by_default(save(USELESS, "useless.csv"), save(GOOD, "good.npz")) == 0
    both, domains = pd.concat([USELESS, GOOD]), ["useless"] * 300 + ["good"] * 400
    assert_scores_of(selection := library.select(both[COLUMNS], both["label"], domains))
    scores = pd.read_csv("out/scores.csv")
    assert scores["domain"].tolist() == domains
    assert scores["row"].tolist() == [*range(300), *range(400)]
    assert load("out/good.kept.npz").to_numpy().tolist() == GOOD[selection.mask[300:]].to_numpy().tolist()
    assert len(load("out/useless.kept.csv")) <= 15
    printed = capsys.readouterr().out
    assert re.search(r"unfamiliar +contradicted +misleading.*\n +good +400 .*\n *useless +300 ", printed)
    assert "dropped as useless: useless," in printed
    assert "guard: no measurable shift" in printed


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (GOOD, "no measurable shift"),
        (GOOD.assign(width=GOOD["width"] + 0.3, height=GOOD["height"] - 0.3), "tried, with no clear gain"),
        (GOOD[GOOD["label"] == "cat"], "too few classes"),
    ],
)
def test_the_summary_says_why_no_row_is_misleading(library, capsys, source, said):
    assert by_default(save(source, "source.csv")) == 0
    assert "misleading" not in set(pd.read_csv("out/scores.csv")["reason"])
    assert re.search(f"guard: .*{said}", capsys.readouterr().out)


def test_a_source_without_labels_is_judged_by_ignorance_and_keeps_its_place(library, capsys):
    assert by_default(save(NOISY, "a.csv"), save(SOURCE[COLUMNS], "bare.csv"), save(GOOD, "c.csv")) == 0
    assert pd.read_csv("out/scores.csv")["domain"].tolist() == ["a"] * 400 + ["bare"] * 30 + ["c"] * 400
    assert_scores_of(library.select(SOURCE[COLUMNS]), slice(400, 430))
    printed = capsys.readouterr()
    assert "ignorance alone decided" in printed.out
    assert re.fullmatch("warning: bare: it has no labels .* ignorance alone .*\n", printed.err)


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (GOOD["label"].mask(GOOD.index == 4), "'label' has an empty cell in row 5"),
        (GOOD.index % 2, r"none of its labels \('0', '1'\) is one of the target's \('cat', 'dög'\)"),
        (GOOD["width"], "continuous values"),
    ],
)
def test_unusable_labels_are_refused_with_a_way_out_that_works(library, refused, capsys, labels, shown):
    names = save(GOOD, "good.csv"), save(GOOD.assign(label=labels), "bad.csv")
    refused(f"bad.csv: .*{shown}.*--no-source-labels", *names, target="known.csv", published=False)
    assert by_default(names[1], "--no-source-labels") == 0
    assert_scores_of(library.select(GOOD[COLUMNS]))
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("in_array", "in_table"),
    [
        ([3, 4, 5], ["3", "4", "other"]),
        ([3.0, 4.0, 5.0], ["3", "4", "6"]),
        ([3, 4, 5], ["03", "4.0", "other"]),
        (["3", "4", "x"], ["3.0", "4.0", "6.0"]),
        (["Cat", "DOG", "Fox"], ["cat", "Dog.", "hen"]),
        ([b"cat", b"dog", b"fox"], ["cat", "dog", "hen"]),
        ([0, 1, 2], ["False", "True", "maybe"]),
    ],
)
@pytest.mark.parametrize("array_is_target", [True, False])
def test_labels_match_however_a_reader_typed_them(in_array, in_table, array_is_target, capsys):
    """Each file's last row is of a class that the other lacks."""
    (X_target, y_target), (X, y) = (
        (frame[COLUMNS].to_numpy(), np.r_[frame["label"][:-1] == "dög", 2]) for frame in (KNOWN, NOISY)
    )
    names = []
    for is_array, rows, codes in [(array_is_target, X_target, y_target), (not array_is_target, X, y)]:
        if is_array:
            np.savez("array.npz", X=rows, y=np.array(in_array)[codes])
        else:
            save(pd.DataFrame(rows, columns=COLUMNS).assign(label=np.array(in_table)[codes]), "table.csv")
        names.append("array.npz" if is_array else "table.csv")
    assert by_default(names[1], target=names[0]) == 0
    assert_scores_of(ReliableInstanceSelector().fit(X_target, y_target).select(X, np.where(y == 2, 3, y)))
    assert "the target has no class" in capsys.readouterr().err


def test_arrays_may_tell_classes_apart_by_letter_case(library):
    known, noisy = (frame.replace({"cat": "A", "dög": "a"}) for frame in (KNOWN, NOISY))
    assert by_default(save(noisy, "noisy.npz"), target=save(known, "known.npz")) == 0
    assert_scores_of(library.select(NOISY[COLUMNS], NOISY["label"]))


def test_a_given_beta_and_gamma_reach_the_default_rule(library, capsys):
    assert by_default(save(NOISY, "noisy.csv"), "--beta", "0.2", "--gamma", "3") == 0
    library.set_params(beta=0.2, gamma=3).fit(KNOWN[COLUMNS], KNOWN["label"])
    assert_scores_of(library.select(NOISY[COLUMNS], NOISY["label"]))
    assert "default, with beta 0.2, gamma 3 " in capsys.readouterr().out
    assert by_default("noisy.csv", "--gamma", "1e6") == 0
    assert "leave out --gamma" in capsys.readouterr().err


def test_a_bad_cell_is_placed_within_its_own_source(folder, refused):
    rewrite(folder / "source.csv", on_line(6, lambda _: "1,,3,cat"))
    refused("source.csv: .*'height' has an empty cell in row 5", save(GOOD, "good.csv"), "source.csv", published=False)


def test_the_demo_gains_on_both_tasks_and_saves_its_pictures(folder, capsys):
    assert main(["demo", "--out", "pictures"]) == 0
    printed = capsys.readouterr().out
    dropped = {state: float(share) for share, state in re.findall(r"dropped ([\d.]+)% of the \d+ (\w+) rows", printed)}
    assert min(dropped["mislabelled"], dropped["turned"]) > 50 > 2 * dropped["intact"]
    assert re.search("guard: misleading rows were dropped.*target row.*its own label.*influence", printed, re.DOTALL)
    accuracies = list(map(float, re.findall(r"accuracy .*: ([\d.]+)%", printed)))
    assert len(accuracies) == 4
    assert accuracies[0] < accuracies[1]
    assert accuracies[2] < accuracies[3]
    assert [path.read_bytes()[:4] for path in (folder / "pictures").iterdir()] == [b"\x89PNG"] * 2
