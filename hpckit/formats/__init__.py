"""Other people's files, in and out.

Each format is one module here, and one line in `registry.FORMATS`. A tool's particular kind
of table is one module in `dialects`, and one line in `dialects.DIALECTS`.
"""

from hpckit.formats.base import Episode, Format, TableFormat
from hpckit.formats.files import SourceFile
from hpckit.formats.options import ReadOptions

__all__ = ["Episode", "Format", "ReadOptions", "SourceFile", "TableFormat"]
