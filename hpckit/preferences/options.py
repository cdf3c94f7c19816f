"""How pairs are prompted, and how preferences are fitted."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, PositiveFloat

from hpckit.parameters import Names, Parameters

OUTCOMES = LEFT, TIE, RIGHT = "left", "tie", "right"
"""An outcome's code is its position here, so that `1 - code / 2` is the left one's score."""
Metric = Literal[
    "coverage", "familiarity", "distance", "pair_disagreement", "cluster_disagreement", "count"
]
METRICS = get_args(Metric)
Strategy = Literal["farpls", "baseline", "active"]
AUTO_PRIOR = 2.0
"""The standard deviation of the default prior on scores."""


class PromptingOptions(Parameters):
    pairs: int = Field(default=105, ge=1, le=100_000)
    """The different pairs that each labeler gets, if the pool has that many."""

    first_check: int = Field(default=15, ge=1)
    """The number of pairs before the first consistency check."""

    check_every: int = Field(default=10, ge=0)
    """The pairs between checks, or 0 for no checks at all."""

    lease_seconds: PositiveFloat = 300
    """How long a pair that is on someone's screen counts as taken."""

    metrics: list[Metric] = Field(default=list(METRICS), min_length=1)
    """Those that the farpls strategy averages."""

    seed: int = Field(default=0, ge=0)
    """The random seed."""


class ProtocolOptions(PromptingOptions):
    strategy: Strategy = "farpls"
    """The paper's ranking, random pairs that are evenly covered, or the most informative pairs."""


def _none_as_word(value: Any) -> Any:
    return "none" if value is None else value


class ColumnOptions(Parameters):
    left: str = "left"
    """The column with one item of each pair."""

    right: str = "right"
    """The column with the other."""

    winner: str = "winner"
    """The column that says which was preferred, by its side or its name."""

    labeler: str | None = None
    """The column that says who answered, or "none". Default: one with a usual name."""

    check: str | None = None
    """The column that marks consistency checks, or "none". Default: check or is_check."""

    count: str | None = None
    """The column with how often a row happened, or "none". Default: one with a usual name."""

    outcomes: Names = Field(default=[LEFT, RIGHT, TIE], min_length=2)
    """How the winner is spelled: for left, for right, and then in any number of ways for a tie."""

    similar_names: Literal["same", "different"] | None = None
    """What names such as Ant and ant, or 1 and 1.0, are. Default: a table with both is refused."""

    repeats: Literal["count", "check"] = "count"
    """Whether a labeler's unmarked repeat of a pair counts, or is a consistency check."""


class RankOptions(ColumnOptions):
    ties: Literal["davidson", "half"] = "davidson"
    """Ties as an outcome of their own, or as half a win for each side."""

    prior: Annotated[
        Literal["auto", "none"] | Annotated[float, Field(ge=1e-3, le=1e3)],
        BeforeValidator(_none_as_word),
    ] = "auto"
    """The standard deviation of a normal prior on the scores. auto is 2."""

    weigh_labelers: bool | None = None
    """Flag careless labelers and weigh them down. Default: yes, unless there is no prior."""

    intervals: bool = True
    """Give an interval for each score."""

    level: float = Field(default=0.95, gt=0, lt=1)
    """The intervals' coverage."""

    use: Names | None = None
    """The features of the reward model. Default: all."""

    seed: int = Field(default=0, ge=0)
    """Seeds the intervals' draws and the reward model's folds."""
