"""A folder to start from: the example jobs with their data, SLURM profiles, and the schemas."""

from pathlib import Path
from typing import Any

from hpckit.errors import HpckitError
from hpckit.store.suffixes import require_honest_suffix
from hpckit.workflow.schemas import schemas

_PACKAGE = Path(__file__).parents[1]
# In a clone, these are links to its folders of the same names. A wheel holds copies.
_EXAMPLES = Path(__file__).with_name("examples")
_PATTERNS = "jobs/*.*", "jobs/browser/*", "jobs/simulated-logs/**/*.csv", "slurm/*.yaml"


def write_starter(folder: Path) -> dict[str, Any]:
    """Files that are there stay as they are."""
    if folder.exists() and not folder.is_dir():
        raise HpckitError(f"{folder} is a file. Name a folder.")
    if not folder.exists():
        require_honest_suffix(folder, "a folder")
    files = {Path("schemas", name): text.encode() for name, text in schemas().items()}
    for source, target, patterns in (
        (_EXAMPLES, "", _PATTERNS),
        (_PACKAGE / "example_pool", "jobs/example-pool", ("*.hdf5", "videos/*")),
    ):
        found = (path for pattern in patterns for path in source.glob(pattern) if path.is_file())
        files |= {target / path.relative_to(source): path.read_bytes() for path in found}
    new = [name for name in files if not (folder / name).exists()]
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(files[name])
    return {
        "folder": str(folder),
        "files": {"written": len(new), "kept": len(files) - len(new)},
        "try": f"hpckit run {folder / 'jobs/learning-stages.yaml'}",
    }
