import re
from pathlib import Path

import numpy as np
import pytest

import hpckit as hk
from hpckit.stages import progress_figures as learning
from tests.references import walks

NASTY = "<script>$\\frac{$"


def classified(**variables):
    labels = np.arange(12) % 2
    data = hk.from_arrays(walks(12, 5, 9, 1), ids=[f"{NASTY}{k}" for k in range(12)], **variables)
    classifier = hk.StageClassifier().fit(data, np.array([NASTY, "b"])[labels])
    return classifier.classify(data, out="s.zarr")


def figures(page):
    return re.findall(r'data-file="s-(.*?)"', Path(page).read_text())


def test_a_page_is_self_contained_and_keeps_text_as_text(here, cli):
    classified(group=[NASTY] * 6 + ["b"] * 6, subject=np.arange(12) // 3, trial=np.arange(12) % 3)
    assert cli("report", "s.zarr")["path"] == "s.html"
    page = Path("s.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert "simulated" not in page
    assert figures("s.html") == ["exemplars", "trials-per-stage", "stage-shares", "timelines"]
    assert len(list(Path("s-figures").iterdir())) == 8
    assert "<script" not in Path("s-figures/s-timelines.svg").read_text()


def test_only_an_earlier_report_is_replaced(here, cli, cli_error):
    classified(participant=np.arange(12) // 3)
    cli("report", "s.zarr")
    Path("s-figures/mine.png").write_text("mine")
    hk.dtw_matrix(walks(3, 5, 5, 1), out="d.zarr")
    cli("report", "d.zarr", "-o", "s.html")
    assert {path.stem for path in Path("s-figures").iterdir()} == {"mine", "d-matrix"}

    Path("d.html").write_text("mine")
    assert "--overwrite" in cli_error("report", "d.zarr")
    assert Path("d.html").read_text() == "mine"
    assert "holds no store" in cli_error("report", "s-figures")


def test_every_kind_of_result_in_a_folder(here, cli):
    data = hk.from_arrays(np.ones((6, 4)), group=np.arange(6) % 2)
    hk.write(data, "out/data.zarr")
    hk.neighbors(data, out="out/near.zarr")
    hk.mmd_test(data, by="group", out="out/test.zarr")
    hk.StageClassifier().fit(data, "group").save("out/model.zarr")
    hk.StageClassifier().fit(data, "group").classify(data, out="out/stages.zarr")
    assert cli("report", "out")["sections"] == ["data", "model", "near", "stages", "test"]
    assert Path("out/report.html").read_text().count("<img") == 5


def test_late_scores_are_by_participant_and_leave_out_frequent_crashers(here):
    landing = ["safe"] * 6 + [
        "safe",
        "safe",
        "unsafe",
        "Unsuccessful",
        "unsuccessful",
        "unsuccessful",
    ]
    trial = np.r_[6:0:-1, 1:7]
    result = classified(
        participant=np.arange(12) // 6, trial=trial, score=10 * trial, landing=landing
    )
    scores = learning.late_scores(learning.trial_table(result))
    assert scores["mean"].tolist() == [40, 40]
    assert scores["var"].tolist() == pytest.approx([250, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("sessions", "order"),
    [
        (["day10", "day2"], [4, 5, 6, 1, 2, 3]),
        ([1, 2], [1, 2, 3, 4, 5, 6]),
        (["post", "pre"], None),
    ],
)
def test_trials_that_start_again_are_ordered_only_by_numbered_sessions(here, sessions, order):
    rows = np.arange(12)
    groups = ["Control", "control"] * 6
    result = classified(
        subject=rows // 6, session=np.repeat(sessions * 2, 3), trial=rows % 3, group=groups
    )
    table = learning.trial_table(result)
    assert (table["trial"][:6].tolist() if "trial" in table else None) == order
    assert set(table["group"]) == {"Control"}
