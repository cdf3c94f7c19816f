"""Open any store or result, on disk or in memory, and get its summary, tables and figures."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hpckit.analysis.kinds import PLAIN_TABLE, TRAJECTORY_SET, Facts, Kind, all_kinds
from hpckit.errors import HpckitError, suggestion
from hpckit.formats.options import ReadOptions
from hpckit.store import folders

if TYPE_CHECKING:
    from hpckit.report.parts import Parts


def kind_at(path: Path) -> Kind | None:
    """The most general one."""
    if (name := folders.kind_of(path)) == folders.TRAJECTORIES:
        return TRAJECTORY_SET
    if name:
        folders.declared(name)  # This refuses one that no installed package declares.
    return next((kind for kind in reversed(all_kinds()) if kind.is_at(path)), None)


def required_kind_at(path: Path) -> Kind:
    if not (kind := kind_at(path)):
        raise HpckitError(f"{path} is {folders.description(path)}, not a store or a result.")
    return kind


@dataclasses.dataclass(frozen=True)
class Opened:
    data: Any
    kinds: list[Kind]
    """All that it is, from the most particular on."""
    path: Path | None

    @classmethod
    def of(cls, source: Any) -> Self:
        """From a path, or from what a function of hpckit returned."""
        path, data = None, source
        if isinstance(source, str | os.PathLike):
            data = required_kind_at(path := Path(source).expanduser()).open(path)
        elif "obs" in getattr(source, "dims", ()):
            from hpckit.store.in_memory import from_dataset

            data = from_dataset(source)
        kinds = [kind for kind in all_kinds() if kind.recognises(data)]
        if not kinds and "table" not in getattr(data, "attrs", ()):
            raise HpckitError(
                f"This {type(source).__name__} is no result of hpckit's, or lost its attributes."
            )
        return cls(data, kinds or [PLAIN_TABLE], path)

    @property
    def description(self) -> str:
        return self.kinds[-1].description

    def summary(self) -> Facts:
        return self.kinds[0].describe(self.path) if self.path else self.kinds[0].summary(self.data)

    def kind_with_table(self, name: str | None) -> Kind:
        offering = {table: kind for kind in self.kinds for table in kind.tables}
        if name is not None and name not in offering:
            hint = suggestion(name, offering) if offering else "It has only its main table."
            if owner := next((kind for kind in all_kinds() if name in kind.tables), None):
                hint = f"Its contents are not {owner.description}."
            raise HpckitError(f"{self.path or 'This'} is {self.description} with no {name}. {hint}")
        return self.kinds[-1] if name is None else offering[name]

    def parts(self) -> "Parts":
        for kind in self.kinds:
            yield from kind.figures(self.data)


def describe(source: list[str], options: ReadOptions) -> Facts:
    """A store, a result, or files as they would be imported."""
    from hpckit.formats import summary

    path = Path(source[0]).expanduser()
    if len(source) > 1 or not folders.kind_of(path):
        return summary.describe(source, options)
    if (kind := kind_at(path)) and kind is not TRAJECTORY_SET:
        return kind.describe(path)
    return summary.describe(source, options) if options.given() else Opened.of(path).summary()
