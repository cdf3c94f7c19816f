"""Write one self-contained HTML page on stores and results, with its figures also as files."""

import base64
import dataclasses
import importlib.resources
import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from hpckit.errors import HpckitError, value_text
from hpckit.formats.export import new_file
from hpckit.report.parts import Parts, Picture, styled
from hpckit.store.trajectories import SIMULATED
from hpckit.version import VERSION

_MARK = b'<meta name="generator" content="hpckit'
_FIGURE_FILE = re.compile(r'data-file="([\w.-]+)"')


@dataclasses.dataclass(frozen=True)
class Section:
    name: str
    description: str
    facts: Mapping[str, Any]
    parts: Parts


def write_report(sections: Iterable[Section], page: Path, overwrite: bool) -> dict[str, Any]:
    """An earlier report at `page` is replaced, with its figures. All else needs `overwrite`."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise HpckitError(f"A report is a web page. End the name {page} in .html.")
    earlier = page.read_bytes() if page.is_file() else b""
    is_ours, folder = _MARK in earlier[:1000], page.with_name(f"{page.stem}-figures")
    stale = set(_FIGURE_FILE.findall(earlier.decode(errors="replace"))) if is_ours else set()

    files: dict[str, bytes] = {}
    with new_file(page, overwrite or is_ours) as draft, styled():
        drawn = [_drawn(section, files) for section in sections]
        draft.write_text(_rendered(drawn, page.stem), encoding="utf-8")
        for name, content in files.items():
            with new_file(folder / name, overwrite or Path(name).stem in stale) as figure:
                figure.write_bytes(content)
    for name in {f"{stem}.{kind}" for stem in stale for kind in ("png", "svg")} - files.keys():
        (folder / name).unlink(missing_ok=True)
    return {
        "path": str(page),
        "figures": str(folder),
        "sections": [section["name"] for section in drawn],
    }


def _drawn(section: Section, files: dict[str, bytes]) -> dict[str, Any]:
    """Also adds the section's figures to `files`."""
    notes, blocks = section.facts.get("notes", []), []
    for part in section.parts:
        block = dict(vars(part))
        if isinstance(part, Picture):
            stem, figure = (
                re.sub(r"[^\w.-]", "_", f"{section.name}-{part.name}"),
                part.marked(notes),
            )
            if f"{stem}.png" in files:
                stem += f"-{len(files) // 2}"
            files |= {f"{stem}.{form}": _saved(figure, form) for form in ("png", "svg")}
            block |= {"file": stem, "data": base64.b64encode(files[f"{stem}.png"]).decode()}
            block["width"] = round(figure.get_figwidth() * 88)
        blocks.append(block)
    return {
        "name": section.name,
        "kind": section.description,
        "simulated": SIMULATED in notes,
        "notes": [note for note in notes if note != SIMULATED],
        "facts": {
            name.replace("_", " "): value
            for name, value in section.facts.items()
            if name not in ("path", "notes") and not _is_table(value)
        },
        "blocks": blocks,
    }


def _is_table(value: Any) -> bool:
    """Such a finding has a part of its own on the page."""
    return isinstance(value, Mapping) and any(isinstance(row, Mapping) for row in value.values())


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
