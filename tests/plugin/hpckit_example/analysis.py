from hpckit.analysis import Kind, Reading, ResultAnalysis


class PathLengths(Kind):
    name, description = "path lengths", "a table of path lengths"

    def findings(self, result):
        return {"longest": result["length"].max().item()}


class PathLength(Reading, ResultAnalysis):
    """Measure how far each trajectory travels."""

    gives = PathLengths()

    order: float = 2
    """The norm of a step: 2 for straight lines, and 1 for city blocks."""

    def compute(self, trajectories, work):
        import xarray as xr

        from hpckit.analysis.plain_request import in_blocks

        lengths = in_blocks(work, trajectories, self.measure, "Measuring")["length"]
        return xr.Dataset({"length": ("trajectory", lengths)}, {"trajectory": trajectories.ids})

    def measure(self, block):
        import numpy as np

        series = np.split(block.values(), block.offsets[1:-1])
        steps = (np.linalg.norm(np.diff(values, axis=0), self.order, axis=1) for values in series)
        return {"length": np.array([sizes.sum() for sizes in steps])}
