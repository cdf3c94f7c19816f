"""OpenSim's text files: motions and results (.mot, .sto), and markers (.trc)."""

import re

from hpckit.formats.dialects import Dialect
from hpckit.formats.tables.columns import Chunk
from hpckit.formats.tables.headers import Header, Sample, grouped_names
from hpckit.store import names

# A motion file also holds translations, forces, their points of application, and moments.
_NOT_AN_ANGLE = re.compile(r"^time$|_(t|v|p|m)[xyz]$|force|torque|moment|speed|activation|length")


class OpenSim(Dialect):
    def header(self, sample: Sample) -> Header | None:
        starts = [row.cells[0].lower() for row in sample.rows]
        if starts[0] == "pathfiletype" and len(starts) > 4:
            return _markers(sample)
        if "endheader" in starts[:-1]:
            return _motion(sample, starts.index("endheader") + 1)
        return None


def _motion(sample: Sample, position: int) -> Header:
    rows = sample.rows
    settings = {names.plain(" ".join(row.cells)) for row in rows[:position]}
    columns, units = rows[position].cells, {}
    if "indegrees_yes" in settings:
        units = {name: "deg" for name in columns if not _NOT_AN_ANGLE.search(name.lower())}
    return Header(columns, rows[position], rows[position + 1 :], units, reshape=_all_channels)


def _markers(sample: Sample) -> Header:
    keys, values, markers, axes = (row.cells for row in sample.rows[1:5])
    # The axes are numbered by marker: X1, Y1, Z1, X2.
    columns = grouped_names(markers[2:], [axis[:1] for axis in axes[2:]])
    unit = dict(zip(keys, values, strict=False)).get("Units")
    units = dict.fromkeys(columns, unit) if unit else {}
    all_columns = ["Frame", "Time", *columns]
    return Header(all_columns, sample.rows[4], sample.rows[5:], units, reshape=_all_channels)


def _all_channels(chunk: Chunk) -> Chunk:
    """A locked joint or a marker at rest is a channel like the others."""
    return chunk._replace(stated=chunk.stated._replace(channels=frozenset(chunk.cells)))
