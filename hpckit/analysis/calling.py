"""The analysis `call`, which runs a user's own function as a step."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from hpckit.analysis.declaration import ANYTHING, Analysis, Sources
from hpckit.analysis.inputs import Inputs
from hpckit.analysis.kinds import PLAIN_TABLE, TRAJECTORY_SET, Facts
from hpckit.engine.cost import Cost
from hpckit.errors import HpckitError
from hpckit.parameters import Values

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.engine.engine import Engine


class Call(Analysis):
    """Run your own Python function on stores or results, and store what it returns."""

    gives, takes, arguments = PLAIN_TABLE, {"source": ANYTHING}, ("function", "source")
    # No digest could cover all the modules and files that a function may read.
    uses_workers, always_runs = False, True

    function: str
    """file.py:function or module:function. It returns trajectories, a Dataset or a DataFrame."""

    source: Sources | None = None
    """Its arguments: stores, results or files of trajectories. Each is given as xarray."""

    parameters: Values = Field(default_factory=dict)
    """Its keywords, like cutoff=6."""

    def may_give(self) -> set[str]:
        return {PLAIN_TABLE.name, TRAJECTORY_SET.name}

    def located(self, absolute: Callable[[str], str]) -> dict[str, Any]:
        from hpckit.analysis.user_code import located

        return {"function": located(self.function, absolute)}

    def _checked_function(self) -> Callable[..., Any]:
        from hpckit.analysis.user_code import UserFunction

        function = UserFunction(self.function)
        function.require_takes(len(self.source or ()), self.parameters)
        return function.function

    def estimate(self, inputs: Inputs, slots: int, timed: bool) -> tuple[Cost, Any]:
        self._checked_function()
        return Cost(files=20), None

    def perform(self, inputs: Inputs, engine: "Engine", overwrite: bool) -> Facts:
        from hpckit.analysis.public import open_result
        from hpckit.analysis.results import kind_at
        from hpckit.analysis.user_code import explained
        from hpckit.formats.datasets import read, write
        from hpckit.store.result_store import write_result

        function, output = self._checked_function(), inputs.output
        assert output
        if any(Path(path).resolve() == output.resolve() for path in self.source or ()):
            raise HpckitError(f"{output} is a source, and would be lost. Choose another output.")
        arguments = [open_result(p) if kind_at(Path(p)) else read(p) for p in self.source or ()]
        try:
            returned = function(*arguments, **self.parameters)
        except Exception as error:
            raise HpckitError(f"{self.function} failed. {explained(error)}") from error
        if "obs" in getattr(returned, "dims", ()):
            write(returned, output, overwrite=overwrite)
            return TRAJECTORY_SET.describe(output)
        write_result(output, PLAIN_TABLE.name, self._as_result(returned), overwrite)
        return PLAIN_TABLE.describe(output)

    def _as_result(self, returned: Any) -> "xr.Dataset":
        import pandas as pd
        import xarray as xr

        from hpckit.store.in_memory import as_variable

        if isinstance(returned, pd.Series | pd.DataFrame):
            is_labelled = any(returned.index.names) or returned.index.dtype.kind == "O"
            frame = pd.DataFrame(returned).reset_index(drop=not is_labelled)
            columns = {str(name): ("record", as_variable(frame[name].to_numpy())) for name in frame}
            returned = xr.Dataset(columns)
        elif isinstance(returned, xr.DataArray):
            returned = returned.to_dataset(name=returned.name or "value", promote_attrs=True)
        if not isinstance(returned, xr.Dataset) or not returned.data_vars:
            raise HpckitError(
                f"{self.function} returned {returned!r:.60}. It must return trajectories, a "
                "Dataset, a DataArray or a DataFrame."
            )
        if unfit := [
            name for name in map(str, returned.variables) if "/" in name or name[:1] in "."
        ]:
            raise HpckitError(f"A stored result cannot have a column named {unfit[0]!r}.")
        return returned.assign_attrs(table=returned.attrs.get("table", list(returned.dims)))
