"""Qualtrics' surveys: below the names are a row of questions and a row of import ids."""

from hpckit.formats.dialects import Dialect
from hpckit.formats.tables.headers import Header, Sample


class Qualtrics(Dialect):
    def header(self, sample: Sample) -> Header | None:
        rows = sample.rows
        for position, row in enumerate(rows[2:20], 2):
            if any(cell.startswith('{"ImportId"') for cell in row.cells):
                # Its commas separate the choices of a question with several answers.
                return Header(rows[position - 2].cells, row, rows[position + 1 :], decimal=".")
        return None
