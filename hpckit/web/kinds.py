"""Label stores and trial stores, as things that `export` and `hk.table` can open."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpckit.analysis.kinds import Facts, Kind
from hpckit.store.database import Database, mark_of

if TYPE_CHECKING:
    import pandas as pd


class BrowserStudy(Kind):
    name, description, resumes, tables = (
        "browser study",
        "a label or trial store",
        False,
        ("people",),
    )

    def is_at(self, path: Path) -> bool:
        return bool(mark_of(path))

    def open(self, path: Path) -> Database:
        return Database(path)

    def recognises(self, result: Any) -> bool:
        return isinstance(result, Database)

    def describe(self, path: Path) -> Facts:
        return self.summary(self.open(path))

    def summary(self, result: Database) -> Facts:
        return {"rows": len(self.table(result, None))}

    def table(self, result: Database, name: str | None) -> "pd.DataFrame":
        from hpckit.web.tables import table_at

        return table_at(result.path, name)


BROWSER_STUDY = BrowserStudy()
