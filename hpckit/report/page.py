"""Write one self-contained HTML page on stores and results, with its figures also as files."""

import base64
import importlib.resources
import io
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from hpckit.errors import HpckitError, value_text
from hpckit.formats.export import new_file
from hpckit.formats.options import ReadOptions
from hpckit.report import basics, clusters, features, ranking, stages, study
from hpckit.report.parts import Parts, Picture
from hpckit.report.summaries import describe
from hpckit.store import folders
from hpckit.store.matrix_store import open_matrix
from hpckit.store.result_store import open_result
from hpckit.store.trajectories import SIMULATED
from hpckit.store.trajectory_store import open_store
from hpckit.version import VERSION

_MARK = b'<meta name="generator" content="hpckit'
_FIGURE_FILE = re.compile(r'data-file="([\w.-]+)"')
_STYLE = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "hpckit",
}
_RESULT_PARTS = {
    folders.NEIGHBORS: basics.neighbors,
    folders.COMPARISON: basics.comparison,
    folders.CLASSIFIER: stages.exemplars,
    folders.STAGES: stages.classification,
    folders.RANKING: ranking.ranking,
    folders.STUDY: study.study,
    folders.CLUSTERS: clusters.clustering,
}


def write_report(sources: Sequence[Path], page: Path, overwrite: bool) -> dict[str, Any]:
    """An earlier report at `page` is replaced, with its figures. All else needs `overwrite`."""
    stores = [store for source in sources for store in folders.stores_at(source)]
    if page.suffix.lower() not in (".html", ".htm"):
        raise HpckitError(f"A report is a web page. End the name {page} in .html.")
    earlier = page.read_bytes() if page.is_file() else b""
    is_ours, folder = _MARK in earlier[:1000], page.with_name(f"{page.stem}-figures")
    stale = set(_FIGURE_FILE.findall(earlier.decode(errors="replace"))) if is_ours else set()

    files: dict[str, bytes] = {}
    with new_file(page, overwrite or is_ours) as draft, matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        sections = []
        for store in stores:
            with folders.unchanged(store):
                sections.append(_section(store, files))
        draft.write_text(_rendered(sections, page.stem), encoding="utf-8")
        for name, content in files.items():
            with new_file(folder / name, overwrite or Path(name).stem in stale) as figure:
                figure.write_bytes(content)
    for name in {f"{stem}.{kind}" for stem in stale for kind in ("png", "svg")} - files.keys():
        (folder / name).unlink(missing_ok=True)
    return {
        "path": str(page),
        "figures": str(folder),
        "sections": [own["name"] for own in sections],
    }


def _parts(store: Path, kind: str) -> Parts:
    if kind == folders.TRAJECTORIES:
        trials = open_store(store)
        return itertools.chain(
            features.sample(trials), features.distributions(trials), basics.trajectories(trials)
        )
    if kind == folders.MATRIX:
        return basics.matrix(open_matrix(store))
    if kind not in _RESULT_PARTS:
        raise HpckitError(f"{store} is of a kind that this hpckit does not know. Upgrade hpckit.")
    return _RESULT_PARTS[kind](open_result(store, kind))


def _section(store: Path, files: dict[str, bytes]) -> dict[str, Any]:
    """Also adds the section's figures to `files`."""
    kind, name = str(folders.kind_of(store)), store.resolve().name.removesuffix(".zarr")
    parts, facts, blocks = _parts(store, kind), describe([str(store)], ReadOptions()), []
    notes = facts.get("notes", [])
    for part in parts:
        block = dict(vars(part))
        if isinstance(part, Picture):
            stem = re.sub(r"[^\w.-]", "_", f"{name}-{part.name}")
            stem += f"-{len(files) // 2}" * (f"{stem}.png" in files)
            if SIMULATED in notes:
                strip = 0.14 / part.figure.get_figheight()
                part.figure.set_layout_engine("constrained", rect=(0, strip, 1, 1 - strip))
                part.figure.text(0.997, 0.005, SIMULATED, ha="right", va="bottom", size=7, c="0.45")
            files |= {f"{stem}.{form}": _saved(part.figure, form) for form in ("png", "svg")}
            block |= {"file": stem, "data": base64.b64encode(files[f"{stem}.png"]).decode()}
            block["width"] = round(part.figure.get_figwidth() * 88)
        blocks.append(block)
    return {
        "name": name,
        "kind": folders.DESCRIPTIONS[kind],
        "simulated": SIMULATED in notes,
        "notes": [note for note in notes if note != SIMULATED],
        "facts": {
            k.replace("_", " "): v
            for k, v in facts.items()
            if k not in ("path", "notes", "checks", "clusters", "power", "means", "smallest")
        },
        "blocks": blocks,
    }


def _saved(figure: Figure, form: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(
        content, format=form, dpi=130, metadata={"Date": None} if form == "svg" else None
    )
    # The layout is settled, and working it out again would double the time.
    figure.set_layout_engine("none")
    return content.getvalue()


def _rendered(sections: list[dict[str, Any]], title: str) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["text"] = value_text
    template = importlib.resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(sections=sections, title=title, version=VERSION)
