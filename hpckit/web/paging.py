"""A table on the owner's page, which is searched, sorted and sent one page at a time."""

import dataclasses
import functools
import math
from typing import Any

import pandas as pd
from pydantic import BaseModel, Field

from hpckit.store.names import natural_key
from hpckit.web import tables

ROWS_A_PAGE = 25
_HEADINGS = {
    "joined": "Entered (UTC)",
    "finished_at": "Finished (UTC)",
    "minutes": "Minutes in all",
    "seconds": "Seconds on the task",
    "code": "Completion code",
    "checks_held": "Checks that held",
    "fewest_labels_of_a_pair": "Fewest labels on a pair",
    "seconds_a_label": "Seconds per label",
    "component": "Connected group",
    "mode": "Control",
    "duration": "Seconds",
    "delay": "Usual delay (s)",
    "longest_delay": "Longest delay (s)",
    "input_share": "Share of time steering",
    "classified_stage": "Learning stage",
    "last_stage": "Last learning stage",
    "unlike_any": "Unlike every exemplar",
    "prolific_study": "Prolific study",
    "mturk_assignment": "MTurk assignment",
    "mturk_hit": "MTurk HIT",
}
"""For the columns whose names are not plain words already."""


class View(BaseModel):
    page: int = Field(default=0, ge=0)
    search: str = Field(default="", max_length=200)
    sort: str = ""
    """The name of a column. Without one, the rows keep their order."""
    descending: bool = False


def _sort_key(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.map(lambda cell: natural_key(str(cell)), na_action="ignore")


@dataclasses.dataclass(frozen=True)
class Listing:
    name: str
    title: str
    caption: str
    table: pd.DataFrame

    @functools.cached_property
    def _shown(self) -> pd.DataFrame:
        """People's answers are long, and only in the download."""
        shown = self.table.loc[:, ~self.table.columns.str.startswith("answer_")]
        for name in {"joined", "finished_at"} & {*shown}:
            shown[name] = shown[name].astype("str").str[:16].str.replace("T", " ")
        return shown

    def page(self, view: View) -> dict[str, Any]:
        """A row is found if each word of the search is in one of its cells."""
        found = self._shown
        for word in view.search.split():
            matches = pd.Series(False, found.index)
            for _, column in found.items():
                matches |= column.astype("str").str.contains(word, case=False, regex=False)
            found = found[matches]
        if view.sort in found:
            found = found.sort_values(
                view.sort, ascending=not view.descending, kind="stable", key=_sort_key
            )
        pages = max(1, math.ceil(len(found) / ROWS_A_PAGE))
        page = min(view.page, pages - 1)
        return {
            "columns": [*found],
            "headings": [
                _HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in found
            ],
            "rows": tables.cells(found.iloc[(first := page * ROWS_A_PAGE) : first + ROWS_A_PAGE]),
            "page": page,
            "pages": pages,
            "first": first,
            "found": len(found),
            "total": len(self.table),
        }
