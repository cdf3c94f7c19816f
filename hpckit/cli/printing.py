"""Print a command's summary, for a person or as JSON."""

import json
from collections.abc import Mapping
from typing import Any

from hpckit.engine.progress import clock_text
from hpckit.errors import printable, size_text, value_text


def _lines(key: str, value: Any) -> list[str]:
    if key == "progress":
        return [f"{value['text']}, {value['tasks_per_second']:.3g} tasks/s"]
    if key == "error":
        return value.splitlines()
    if isinstance(value, Mapping) and any(
        isinstance(v, Mapping | str | list) for v in value.values()
    ):
        return [f"{name}: {value_text(text)}" for name, text in value.items()]
    if key == "shape":
        return [" x ".join(map(value_text, value))]
    if key in ("notes", "design") and isinstance(value, list):
        return value
    return [] if value in ([], {}) else [value_text(value)]


def print_summary(summary: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary))
        return
    width = max(map(len, summary)) + 2
    for key, value in summary.items():
        for number, line in enumerate(_lines(key, value)):
            title = "" if number else key.replace("_", " ")
            print(printable(f"{title:{width}}{line}"))


def print_plan(plan: Mapping[str, Any]) -> None:
    rows = [["step", "tasks", "core-hours", "memory per worker", "disk", "files"]]
    for name, cost in [*plan["steps"].items(), ("total", plan["total"])]:
        hours = cost["core_hours"]
        rows.append(
            [
                name,
                value_text(cost["tasks"]) if cost["tasks"] else "-",
                f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}" if hours >= 0.001 else "<0.001",
                size_text(cost["worker_bytes"]) if cost["tasks"] else "-",
                size_text(cost["disk_bytes"]),
                value_text(cost["files"]),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="   ")
    now, advice = plan["as_set_up"], plan["suggested"]
    print(f"\nOn {now['cores']:,} core(s), from scratch: about {clock_text(now['seconds'])}.")
    print("Suggested for a SLURM profile:", ", ".join(f"{k}: {v}" for k, v in advice.items()))
    for problem in plan["problems"]:
        print(printable(f"It cannot run as set up. {problem}"))
