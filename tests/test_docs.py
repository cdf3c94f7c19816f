"""The manual's `python` and `sh` examples run, on a small simulated lab folder.

A `console` block needs a browser, a cluster or a GPU, so only its commands' flags are checked.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from hpckit.cli import add_verbs, app, main
from hpckit.documents import read_document
from hpckit.web.options import LabellingFile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.name)
def test_examples_run(here, page):
    shutil.copytree(ROOT / "jobs/simulated-logs", "logs")
    shutil.move("logs/participants.csv", ".")
    shutil.copy(ROOT / "hpckit/example_pool/pool.hdf5", ".")
    shutil.copy(ROOT / "jobs/simulated-labels.csv", "labels.csv")
    shutil.copy(ROOT / "jobs/two_groups.py", ".")
    Path("gaze").mkdir()
    for log in Path("logs").glob("P*/trial_*.csv"):
        pd.read_csv(log).to_csv(f"gaze/{log.parent.name}_{log.name[6:]}", index=False)

    for language, code in blocks(page):
        if language == "yaml":
            Path(re.match(r"(?:# (\S+\.yaml)\n)?", code)[1] or "job.yaml").write_text(code)
        elif language == "python":
            exec(code, {})
        elif language == "console":
            for line in re.findall(r"^hpckit (.*)", code.replace("\\\n", ""), re.M):
                add_verbs()
                app.parse_args(shlex.split(line, comments=True))
        elif language == "sh":
            for line in code.replace("\\\n", "").splitlines():
                if line.startswith("cd "):
                    os.chdir(line[3:])
                elif line.startswith("hpckit "):
                    main(shlex.split(line, comments=True)[1:])
    if Path("label.yaml").exists():
        read_document(Path("label.yaml"), LabellingFile)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\(([^)#:]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text(encoding="utf-8").lower()
