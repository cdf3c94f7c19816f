"""Tables of comparisons in the shapes that people and other tools write. All are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hpckit as hk

TABLES = Path(__file__).parent / "tables"
THREE_SCORES = [0.836327, -0.236011, -0.600316]
FREQ = (TABLES / "labels-with-freq.csv").read_text()


def fitted(text, **options):
    Path("t.csv").write_text(text)
    return hk.fit_preferences("t.csv", intervals=False, **options)


def test_a_word_among_numbers_does_not_cost_the_first_row(here):
    result = hk.fit_preferences(TABLES / "labels-word-in-first-row.csv")
    assert result["comparisons"].sum() == 2 * 4
    np.testing.assert_allclose(result["score"], 0, atol=1e-9)
    assert fitted("winner,loser,rt,dx\nx,y,slow,far\na,b,1.5,1.5\nb,a,2.5,1.5\n").sizes["item"] == 4
    assert fitted("winner,loser,rt\n,,s\na,b,1.5\nb,a,2.5\n")["comparisons"].sum() == 2 * 2


@pytest.mark.parametrize(
    "text",
    [
        FREQ,
        FREQ + "a,a,0\nd,a,0\n",
        FREQ.replace("Freq", "n").replace("30", "3e+01"),
        FREQ.replace("Freq", "Number of wins"),
        FREQ.replace(",", ";").replace("0\n", "0,0\n"),
        FREQ.replace("b,a,10", "winner,loser,Freq\nb,a,10"),
        (TABLES / "labels-as-win-counts.csv").read_text(),
        "Left,Right,Left wins,Right wins,count\na,b,30,10,40\nc,a,5,20,25\nb,c,12,8,20\n",
    ],
)
def test_counts_in_any_shape_give_the_same_scores(here, text):
    result = fitted(text, prior=None)
    np.testing.assert_allclose(result["score"], THREE_SCORES, atol=1e-6)
    assert "numbers of comparisons were read from" in result.attrs["notes"][0]


def test_a_column_that_only_might_hold_counts_is_refused_or_passed_over(here):
    with pytest.raises(hk.HpckitError, match="--count Anzahl"):
        fitted(FREQ.replace("Freq", "Anzahl"))
    result = fitted(FREQ.replace("Freq", "Anzahl"), count="Anzahl", prior=None)
    np.testing.assert_allclose(result["score"], THREE_SCORES, atol=1e-6)
    tones = "winner,loser,frequency\na,b,440\na,b,880\nb,a,440\n"
    with pytest.raises(hk.HpckitError, match="--count none"):
        fitted(tones)
    assert fitted(tones, count="none")["comparisons"].sum() == 2 * 3
    assert fitted("n,winner,loser\n1,a,b\n2,b,c\n3,c,a\n")["comparisons"].sum() == 2 * 3
    assert fitted("Freq,winner,loser\n1,a,b\n2,b,c\n3,c,a\n")["comparisons"].sum() == 2 * 6
    assert fitted("winner,loser,prompt\na,b,17\nb,c,4\nc,a,9\n")["comparisons"].sum() == 2 * 3
    with pytest.raises(hk.HpckitError, match=r"data row 1: the Freq is '3\.000'"):
        fitted(FREQ.replace("30", "3.000"))


def test_the_winner_may_be_named(here):
    path = TABLES / "labels-winner-by-name.csv"
    numbered = pd.read_csv(path).replace({"ant": 7, "bee": 8, "tie": "Draw"})
    arena = pd.DataFrame(
        {"model_a": "ant", "model_b": "bee", "winner": ["model_a", "model_a", "model_b", "tie"]}
    )
    for source in path, numbered, arena:
        result = hk.fit_preferences(source, prior=None, ties="half")
        np.testing.assert_allclose(result["score"], [0.2554, -0.2554], atol=1e-4)
    with pytest.raises(hk.HpckitError, match="data row 3: the winner is 'ant'"):
        fitted("left,right,winner\nant,bee,ant\nbee,cat,cat\nbee,cat,ant\n")


def test_without_a_prior_the_odds_of_a_tie_are_not_shrunk(here):
    tallied = fitted("item1,item2,win1,win2,ties\na,b,3,1,2\n", prior=None)
    for result in hk.fit_preferences(TABLES / "labels-with-ties.csv", prior=None), tallied:
        assert -np.diff(result["score"]) == pytest.approx(np.log(3), abs=1e-8)
        assert result["tie_odds"] == pytest.approx(2 / np.sqrt(3), abs=1e-8)
    assert abs(fitted("left,right,winner\na,b,tie\n", prior=None)["score"]).max() < 1e-9
    for rows in "a,b,left\na,b,tie\n", "a,b,left\nb,c,tie\na,c,tie\n":
        with pytest.raises(hk.HpckitError, match="infinite"):
            fitted("left,right,winner\n" + rows, prior=None)


@pytest.mark.parametrize(
    ("name", "other"), [("ant", "Ant"), ("1", "1.0"), ("100000", "1e+05"), ("a b", "a  b.")]
)
def test_names_that_may_be_one_are_never_split_in_silence(here, name, other):
    text = f"left,right,winner\n{name},bee,left\nbee,{other},left\n"
    with pytest.raises(hk.HpckitError, match="--similar-names"):
        fitted(text)
    assert fitted(text, similar_names="same")["score"].values.tolist() == [0, 0]
    assert fitted(text, similar_names="different").sizes["item"] == 3
