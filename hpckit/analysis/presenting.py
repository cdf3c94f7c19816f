"""The analyses `export` and `report`, which serve every kind of result."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from hpckit.analysis.declaration import ANYTHING, Analysis, OneSource, Sources
from hpckit.analysis.inputs import Inputs
from hpckit.analysis.kinds import Facts, all_kinds
from hpckit.analysis.results import Opened, required_kind_at
from hpckit.engine.cost import Cost
from hpckit.errors import HpckitError, listing
from hpckit.store import folders

if TYPE_CHECKING:
    from hpckit.engine.engine import Engine

ExportFormat = Literal["csv", "png", "svg", "pdf"]
_CELLS_PER_SECOND, _REPORT_SECONDS = 8e6, 2.0


class Export(Analysis):
    """Save a result or trajectories' variables as a table, or a matrix as a picture."""

    takes, flags, uses_workers = {"source": ANYTHING}, {"format": None}, False

    source: OneSource
    """A result, or a store of trajectories, labels or trials."""

    format: ExportFormat = "csv"
    """The suffix of the output."""

    table: str | None = None
    """Another table than the main one, such as a ranking's labelers."""

    @property
    def suffix(self) -> str:
        return f".{self.format}"

    def may_take(self, key: str, kind: str) -> bool:
        return any(
            (self.table is None or self.table in other.tables)
            and (self.format == "csv" or other.is_picture)
            for other in all_kinds()
            if other.name == kind
        )

    def perform(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Facts:
        from hpckit.formats.export import new_file

        source, output = inputs.one("source"), inputs.output
        assert output
        if (suffix := output.suffix.lower()[1:]) not in get_args(ExportFormat):
            choices = listing(f".{name}" for name in get_args(ExportFormat))
            raise HpckitError(f"export cannot write {output}. End its name in one of {choices}.")
        with folders.unchanged(source):
            opened = Opened.of(source)
        kind = opened.kind_with_table(self.table)
        if suffix != "csv" and not kind.is_picture:
            raise HpckitError(f"{source} exports as .csv. For pictures, use `hpckit report`.")
        with new_file(output, overwrite) as draft:
            if suffix == "csv":
                return {"path": str(output), **kind.write_csv(opened.data, self.table, draft)}
            from hpckit.report.parts import pictures, styled

            with styled():
                next(pictures(opened.parts())).figure.savefig(draft, format=suffix, dpi=150)
        return {"path": str(output), "shape": list(opened.data.shape)}

    def estimate(self, inputs: Inputs, slots: int, timed: bool) -> tuple[Cost, Any]:
        kind, data = inputs.pending("source")
        if not inputs.is_pending("source"):
            kind = required_kind_at(path := inputs.one("source"))
            data = kind.open(path) if kind.is_picture else None
        cells = kind.cells(data) if kind and self.format == "csv" else 0
        return Cost(serial_seconds=cells / _CELLS_PER_SECOND, disk_bytes=20 * cells, files=1), None


class Report(Analysis):
    """Write one self-contained HTML page on any results, and its figures as files beside it."""

    takes, uses_workers = {"source": ANYTHING}, False

    source: Sources
    """Stores, results or a job's output folder. In a job, also earlier steps as $name."""

    @property
    def suffix(self) -> str:
        return ".html"

    def default_output(self) -> Path:
        """Default: the first result's name with .html, or report.html in a folder."""
        first = Path(self.source[0]).expanduser()
        if not folders.kind_of(first):
            return first / "report.html"
        # Only .zarr goes, or sigma0.5 and sigma0.7 would replace each other's page.
        store = first if first.name else first.absolute()
        return store.with_name(f"{store.name.removesuffix('.zarr')}.html")

    @classmethod
    def gathers(cls, key: str) -> bool | None:
        return key == "source" or None

    def stores_at(self, path: Path) -> list[Path]:
        return folders.stores_at(path)

    def perform(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Facts:
        assert inputs.output
        return write_page(self.source, inputs.output, overwrite)

    def estimate(self, inputs: Inputs, slots: int, timed: bool) -> tuple[Cost, Any]:
        seconds = _REPORT_SECONDS * len(self.source)
        return Cost(serial_seconds=seconds, disk_bytes=2_000_000, files=12), None


def write_page(results: Any, page: Path, overwrite: bool) -> Facts:
    """`results` are paths or results in memory, in a list or by the names of their sections."""
    from hpckit.report.page import Section, write_report

    def sections(name: str | None, source: Any) -> Any:
        if not isinstance(source, str | Path):
            opened = Opened.of(source)
            title = name or opened.kinds[-1].name
            yield Section(title, opened.description, opened.summary(), opened.parts())
            return
        for store in folders.stores_at(Path(source).expanduser()):
            with folders.unchanged(store):
                opened, title = Opened.of(store), store.resolve().name.removesuffix(".zarr")
                yield Section(name or title, opened.description, opened.summary(), opened.parts())

    named = results.items() if isinstance(results, Mapping) else ((None, r) for r in results)
    return write_report((s for name, r in named for s in sections(name, r)), page, overwrite)
