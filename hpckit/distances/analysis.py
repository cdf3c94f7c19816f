"""The analyses `distances`, `neighbors` and `warp`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpckit.analysis import Inputs, Kind, Reading, ResultAnalysis
from hpckit.analysis.declaration import SETS, Sources
from hpckit.analysis.kinds import Facts
from hpckit.distances.options import DistanceOptions, NeighborOptions, WarpOptions
from hpckit.engine.cost import Cost
from hpckit.errors import HpckitError
from hpckit.store import folders

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from hpckit.distances.matrix import Matrix
    from hpckit.distances.neighbors import Search
    from hpckit.engine.engine import Engine
    from hpckit.report.parts import Parts
    from hpckit.store.trajectories import Trajectories


def sides_of(inputs: Inputs) -> list["Trajectories"]:
    """The source, and any set that it is compared against, with the same channels."""
    from hpckit.distances.inputs import open_sides

    source, reading = inputs.readable()
    against = inputs.readable("against")[0] if "against" in inputs.analysis.paths() else None
    return open_sides(source, against, reading)


class DistanceMatrix(Kind):
    name, is_picture = folders.MATRIX, True
    description = folders.declared(name).description
    unlisted = "row_digest", "col_digest"

    def recognises(self, result: Any) -> bool:
        return getattr(result, "dims", None) == ("row", "col") and "metric" in result.attrs

    def open(self, path: Path) -> "xr.DataArray":
        from hpckit.store.matrix_store import open_matrix

        return open_matrix(path)

    def describe(self, path: Path) -> Facts:
        from hpckit.formats.summary import describe_matrix

        return describe_matrix(path)

    def findings(self, result: "xr.DataArray") -> Facts:
        return {"shape": list(result.shape)}

    def table(self, result: "xr.DataArray", name: str | None) -> "pd.DataFrame":
        import pandas as pd

        table = pd.DataFrame(result.values, columns=result["col"].values)
        table.insert(0, "id", result["row"].values, allow_duplicates=True)
        return table

    def write_csv(self, result: "xr.DataArray", name: str | None, path: Path) -> Facts:
        from hpckit.formats.export import write_matrix

        write_matrix(path, result)
        return self.findings(result)

    def cells(self, stand_in: Any) -> int:
        return stand_in.size if stand_in is not None else super().cells(None)

    def figures(self, result: "xr.DataArray") -> "Parts":
        from hpckit.distances import figures

        return figures.matrix(result)


class Distances(DistanceOptions, Reading, ResultAnalysis):
    """Compute a matrix of distances."""

    gives, takes = DistanceMatrix(), {"against": SETS}

    against: Sources | None = None
    """A second set, for the columns."""

    extend: bool = False
    """When trajectories were appended, compute only the new rows and columns."""

    def request(self, inputs: Inputs) -> "Matrix":
        from hpckit.distances.matrix import Matrix

        if self.extend and inputs.output is None:
            raise HpckitError("To extend a matrix, name its store with out=.")
        return Matrix(sides_of(inputs), self.part(DistanceOptions))

    def computation(self, request: "Matrix") -> Any:
        return request.computation(self.extend)

    def summary(self, path: Path, request: "Matrix", written: Any) -> Facts:
        """From the store's metadata, since the matrix itself may be large."""
        from hpckit.formats.summary import describe_trajectories

        left_out = "complete", "tiles", "hpckit_version", *self.gives.unlisted
        facts = {k: v for k, v in self.gives.describe(path).items() if k not in left_out}
        read = describe_trajectories(request.recorded[0])
        return facts | {key: read[key] for key in ("ids", "variables", "notes")}

    def estimate(self, inputs: Inputs, slots: int, timed: bool) -> tuple[Cost, Any]:
        import numpy as np

        matrix = self.request(inputs)
        return matrix.cost(slots, timed), np.broadcast_to(np.zeros(1), matrix.shape)


class NeighborTable(Kind):
    name, description = folders.NEIGHBORS, "a table of neighbors"

    def findings(self, result: "xr.Dataset") -> Facts:
        import numpy as np

        nearest = np.percentile(result["distance"].values[:, 0], [0, 50, 100]).tolist()
        spread = dict(zip(("min", "median", "max"), nearest, strict=True))
        return {"trajectories": result.sizes["row"], "nearest_distance": spread}

    def figures(self, result: "xr.Dataset") -> "Parts":
        from hpckit.distances import figures

        return figures.neighbors(result)


class Neighbors(NeighborOptions, Reading, ResultAnalysis):
    """Find each trajectory's nearest others."""

    gives, takes = NeighborTable(), {"against": SETS}

    against: Sources | None = None
    """The set to search. Default: the source itself."""

    def request(self, inputs: Inputs) -> "Search":
        from hpckit.distances.neighbors import Search

        return Search(sides_of(inputs), self.part(NeighborOptions))


class Warp(WarpOptions, Reading):
    """Write the DTW warping path of one pair as CSV."""

    arguments, uses_workers = ("source", "first", "second"), False

    first: str
    """The id of one trajectory. Its steps are the column i."""

    second: str
    """The id of the other. Its steps are the column j."""

    @property
    def suffix(self) -> str:
        return ".csv"

    def perform(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Facts:
        from hpckit.distances.paths import warping_path
        from hpckit.formats.export import new_file, table_of, write_table
        from hpckit.store.suffixes import require_honest_suffix

        assert inputs.output
        require_honest_suffix(inputs.output, "a CSV table", [".csv", ".txt"])
        with new_file(inputs.output, overwrite) as draft:
            path = warping_path(sides_of(inputs), [self.first, self.second], self.part(WarpOptions))
            steps = write_table(draft, table_of(path[["i", "j"]]))
        return {"path": str(inputs.output), "steps": steps, "distance": path["distance"].item()}

    def estimate(self, inputs: Inputs, slots: int, timed: bool) -> tuple[Cost, Any]:
        from hpckit.formats.datasets import positions_of

        positions_of(inputs.trajectories(), [self.first, self.second])
        return Cost(files=1), None
