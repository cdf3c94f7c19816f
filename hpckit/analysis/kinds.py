"""The kinds of thing that analyses give, each with its summary, its tables and its figures."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hpckit.registry import ANALYSES, KINDS
from hpckit.store import folders

if TYPE_CHECKING:
    import pandas as pd

    from hpckit.report.parts import Parts

Facts = dict[str, Any]
"""A summary, in values that JSON can hold."""
_BOOKKEEPING = "table", "hpckit_format", "hpckit_version", "notes", "id_columns"
_declared: dict[type, "Kind"] = {}


class Kind:
    """By default, a result that is a Dataset. Making an instance declares the kind."""

    name: ClassVar[str]
    """What its stores are marked with."""
    description: ClassVar[str]
    """As in "a table of neighbors"."""
    version: ClassVar[int] = 1
    """The version of its stored form. A later one is refused."""
    resumes: ClassVar[bool] = True
    """Whether its store knows what it was computed from, and can be taken up half done."""
    tables: ClassVar[tuple[str, ...]] = ()
    """The names of its tables other than the main one."""
    unlisted: ClassVar[tuple[str, ...]] = ()
    """The attributes that its summary leaves out."""
    is_picture: ClassVar[bool] = False
    """Whether `export` may also save it as a picture."""

    def __init__(self) -> None:
        _declared.setdefault(type(self), self)
        folders.declare(self.name, self.description, self.version, self.resumes)

    def findings(self, result: Any) -> Facts:
        """What was found, in a few values."""
        return {}

    def table(self, result: Any, name: str | None) -> "pd.DataFrame":
        """By default, a row for each place on the dimensions in `attrs["table"]`."""
        from hpckit.formats.export import table_of

        return table_of(result)

    def figures(self, result: Any) -> "Parts":
        """Its part of a report. By default, the start of its table and its numbers' histograms."""
        from hpckit.report.overview import overview

        return overview(self.table(result, None))

    def summary(self, result: Any) -> Facts:
        options = {
            name: value
            for name, value in result.attrs.items()
            if name not in (*_BOOKKEEPING, *self.unlisted) and value not in (None, {})
        }
        return {**self.findings(result), **options, "notes": result.attrs.get("notes", [])}

    def recognises(self, result: Any) -> bool:
        return getattr(result, "attrs", {}).get("hpckit_format") == self.name

    def is_at(self, path: Path) -> bool:
        return folders.kind_of(path) == self.name

    def open(self, path: Path) -> Any:
        from hpckit.store.result_store import open_result

        return open_result(path, self.name)

    def describe(self, path: Path) -> Facts:
        """The summary of what is stored at `path`, which may be unfinished."""
        if not folders.read_attrs(path, self.name)["complete"]:
            return {"path": str(path), "complete": False}
        return {"path": str(path), **self.summary(self.open(path))}

    def write_csv(self, result: Any, name: str | None, path: Path) -> Facts:
        from hpckit.formats.export import write_table

        return {"rows": write_table(path, self.table(result, name))}

    def cells(self, stand_in: Any) -> int:
        """Roughly how many its table has, for a plan."""
        return 10_000


class TrajectorySet(Kind):
    """A subclass is a set with something more to show, such as features."""

    name, description, resumes = folders.TRAJECTORIES, "a trajectory store", False

    def recognises(self, result: Any) -> bool:
        from hpckit.store.trajectories import Trajectories

        return isinstance(result, Trajectories)

    def open(self, path: Path) -> Any:
        from hpckit.store.trajectory_store import open_store

        return open_store(path)

    def summary(self, result: Any) -> Facts:
        from hpckit.formats.summary import describe_trajectories

        return describe_trajectories(result) | self.findings(result)

    def describe(self, path: Path) -> Facts:
        from hpckit.formats.options import ReadOptions
        from hpckit.formats.summary import describe

        facts = describe([str(path)], ReadOptions())
        has_findings = type(self).findings is not Kind.findings and self.is_at(path)
        return facts | self.findings(self.open(path)) if has_findings else facts

    def table(self, result: Any, name: str | None) -> "pd.DataFrame":
        import pandas as pd

        from hpckit.store.trajectories import LENGTH

        return pd.DataFrame({"trajectory": result.ids, LENGTH: result.lengths, **result.variables})

    def figures(self, result: Any) -> "Parts":
        from hpckit.report.overview import channels

        return channels(result)


class PlainTable(Kind):
    """Any other Dataset, such as what a user's function returned."""

    name, description, resumes = "table", "a table", False


TRAJECTORY_SET, PLAIN_TABLE = TrajectorySet(), PlainTable()


def all_kinds() -> list[Kind]:
    """The more particular ones come first."""
    ANALYSES.all()
    KINDS.all()
    return sorted(_declared.values(), key=lambda kind: -len(type(kind).__mro__))
