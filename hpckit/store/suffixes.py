"""An output's suffix never names a format that the output does not have."""

from collections.abc import Sequence
from pathlib import Path

from hpckit.errors import HpckitError

# Any other ending, as in run.v2 or sigma0.5, is only part of a name.
_FORMATS = {
    "tables": "csv tsv tab txt dat parquet pq feather arrow ipc orc avro xlsx xlsm xls xlsb ods",
    "arrays": "zarr npy npz h5 hdf hdf5 he5 nc nc4 netcdf mat pkl pickle joblib pt pth safetensors",
    "statistics": "rds rda rdata sav dta sas7bdat arff ts",
    "recordings": "c3d trc mot sto bvh fbx edf bdf xdf nwb bag mcap db3 tfrecord tfrecords",
    "databases": "db sqlite sqlite3 duckdb sql",
    "documents": "json jsonl ndjson yaml yml toml xml html htm md tex pdf doc docx pptx py ipynb",
    "media": "png jpg jpeg gif svg eps ps tif tiff bmp webp mp4 webm mov avi mkv wav",
    "archives": "zip gz gzip tgz tar bz2 xz zst lz4 7z rar",
}
DATA_SUFFIXES = frozenset(
    f".{suffix}"
    for kind in ("tables", "arrays", "statistics", "recordings")
    for suffix in _FORMATS[kind].split()
) | {".json"}
"""Files that may hold recordings, whether or not hpckit reads them."""
_KNOWN = frozenset(f".{suffix}" for group in _FORMATS.values() for suffix in group.split())


def require_honest_suffix(
    path: Path, content: str, suffixes: Sequence[str] = (), advice: str = ""
) -> None:
    """Refuse to write `content`, whose `suffixes` these are, under another format's suffix."""
    suffix = path.suffix.lower()
    if suffix in _KNOWN and suffix not in suffixes:
        remedy = (
            f"End its name in {' or '.join(suffixes)}." if suffixes else "Leave the suffix out."
        )
        raise HpckitError(
            f"{path} would be {content}, not a {path.suffix} file. {remedy} {advice}".strip()
        )
