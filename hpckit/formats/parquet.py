"""Parquet, a batch at a time. A column of lists becomes one column for each element."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from hpckit.errors import HpckitError
from hpckit.formats import ReadOptions, SourceFile, TableFormat
from hpckit.store.names import cleaned, folded

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from hpckit.formats.tables.columns import Chunk

_BATCH_ROWS = 1 << 14


class Parquet(TableFormat):
    title = "Parquet"
    suffixes = ".parquet", ".pq"

    def chunks(
        self, files: Sequence[SourceFile], options: ReadOptions, keep_as_text: Callable[[str], bool]
    ) -> Iterator["Chunk"]:
        from hpckit.formats.tables.columns import Chunk

        for file in files:
            rows_above = 0
            for cells in batches(file, options.channels):
                yield (chunk := Chunk.of(file, cells, rows_above))
                rows_above += chunk.counts[0]


def batches(
    file: SourceFile, channels: Sequence[str] | None = None, only: Collection[str] | None = None
) -> Iterator[dict[str, "pd.Series"]]:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    with file.open() as stream:
        parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
        if not parquet.metadata.num_rows:
            raise HpckitError(f"{file.path} has no rows of data.")
        names = [name for name in parquet.schema_arrow.names if only is None or name in only]
        if channels:
            # Lists that nobody asked for may be ragged, or huge.
            asked = [folded(part) for request in channels for part in request.split(",")]
            names = [
                name
                for name in names
                if not pa.types.is_nested(parquet.schema_arrow.field(name).type)
                or any(part.startswith(folded(name)) or set(part) & set("*?[") for part in asked)
            ]
        for batch in parquet.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
            yield {
                name: pd.Series(values.to_pandas(), copy=False)
                for field, column in zip(batch.schema, batch.columns, strict=True)
                for name, values in _flattened(file, cleaned(field.name), column)
            }


def _flattened(file: SourceFile, name: str, column: "pa.Array") -> Iterator[tuple[str, "pa.Array"]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = column.type
    if pa.types.is_struct(kind):
        for field, values in zip(kind, column.flatten(), strict=True):
            yield from _flattened(file, f"{name}.{field.name}", values)
    elif (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    ):
        widths = pc.unique(pc.list_value_length(column)).drop_null().to_pylist()
        widths = [kind.list_size] if pa.types.is_fixed_size_list(kind) else widths
        if len(widths) > 1:
            raise HpckitError(
                f"{file.path}: the lists in column {name!r} differ in length. Each row must be "
                "one time step. Or leave the column out by naming the others with --channels."
            )
        for position in range(sum(widths)):
            yield from _flattened(file, f"{name}.{position}", pc.list_element(column, position))
    elif pa.types.is_decimal(kind):
        yield name, column.cast(pa.float64())
    elif not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_map(kind)):
        yield name, column
