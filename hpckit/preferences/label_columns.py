"""Find which column of a table of comparisons plays which role."""

import re

from hpckit.errors import HpckitError, listing
from hpckit.preferences.options import ColumnOptions
from hpckit.store import names

TALLIES = "left wins", "ties", "right wins"
"""The roles of columns that count each outcome, in the order of the outcomes' codes."""
_OPTIONAL = {
    "labeler": f"labeler|labeller|worker|annotator|rater|judge|{names.PERSON_WORDS}|user",
    "check": "check|is_check|consistency_check",
    "count": "count|counts|weight",
}
_SIDES = ("left", "right"), ("1", "2"), ("a", "b"), ("first", "second"), ("home", "away")
_ITEM = "item|player|team|model|system|option|stim|stimulus|image|video|clip|trajectory|object"
_WINS = f"(n_?)?(wins?|votes)|winner(_({_ITEM}))?|({_ITEM})_?wins?"
_TIES = "ties|tie|draws|draw|n_ties|winner_tie"
_COUNT = re.compile(r"freq|frequency|n|times|(n_|num_|number_of_)?(wins|votes|comparisons)")
_NO_COUNT = re.compile(
    r"(.*_)?(id|index|idx|no|nr|trial|block|session|round|order|position|seed|age|year|date"
    r"|rt|ms|time|timestamp|seconds|duration|confidence)|unnamed_\d+"
)


def is_named_like_a_count(name: str) -> bool:
    """Such a name may also stand for something else, such as a tone's frequency."""
    return _COUNT.fullmatch(names.plain(name)) is not None


def may_be_a_count(name: str) -> bool:
    return _NO_COUNT.fullmatch(names.plain(name)) is None


def _pair_of(header: list[str], stems: str) -> tuple[str, str] | None:
    """Two columns such as `player1` and `player2`, or `left_wins` and `right_wins`."""
    for sides in _SIDES:
        patterns = (f"({stems})_?{side}|{side}_?({stems})" for side in sides)
        left, right = (
            [name for name in header if re.fullmatch(pattern, names.plain(name))]
            for pattern in patterns
        )
        if len(left) == len(right) == 1:
            return left[0], right[0]
    return None


def _required(role: str, name: str, header: list[str]) -> str:
    if (found := names.find(name, header)) is None:
        raise HpckitError(
            f"There is no column {name!r}. The table has: {listing(header)}. "
            f"Name the right one with --{role} ({role}=)."
        )
    return found


def _items_and_outcomes(header: list[str], options: ColumnOptions) -> dict[str, str]:
    left, right = options.left, options.right
    given = options.given().keys()
    if not given & {"left", "right"} and not names.find(left, header):
        if names.find("loser", header):
            left, right = options.winner, "loser"
        elif pair := _pair_of(header, _ITEM):
            left, right = pair
    found = {"left": _required("left", left, header), "right": _required("right", right, header)}
    if left == options.winner:
        return found  # With the winner on the left, no other column need say who won.
    has_winner = "winner" in given or names.find(options.winner, header)
    if not has_winner and (wins := _pair_of(header, _WINS)):
        tallies = zip(TALLIES, (wins[0], names.usual(header, _TIES), wins[1]), strict=True)
        return found | {role: name for role, name in tallies if name}
    return found | {"winner": _required("winner", options.winner, header)}


def roles_in(header: list[str], options: ColumnOptions) -> dict[str, str]:
    """Map each role that the table has to its column."""
    found = _items_and_outcomes(header, options)
    for role, usual in _OPTIONAL.items():
        asked = getattr(options, role)
        # Beside a count of each outcome, a column named "count" is their total.
        if asked == "none" or (role == "count" and TALLIES[0] in found):
            continue
        if name := names.require(asked, header, "column") if asked else names.usual(header, usual):
            found[role] = name
    if len(set(found.values())) < len(found) or any(
        header.count(name) > 1 for name in found.values()
    ):
        raise HpckitError(f"Each of {listing(found)} needs one column of its own.")
    return found
