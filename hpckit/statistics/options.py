"""What a group test asks."""

from pydantic import Field

from hpckit.distances.options import MmdOptions, Precision


class GroupTestOptions(Precision, MmdOptions):
    by: str
    """The per-trajectory variable whose groups are compared, or whose trend is tested."""

    unit: str | None = None
    """The variable that names independent units, or "trajectory". Default: the participant, if
    the data has one."""

    trend: bool | None = None
    """Test the trend in a numeric variable, and not its groups. Default: yes, unless its values
    are codes such as 1, 2 and 3."""

    duration: bool = True
    """Test the durations as well as the shapes."""

    permutations: int = Field(default=9999, ge=1, le=100_000_000)
    """The smallest p-value is 1 / (permutations + 1)."""
