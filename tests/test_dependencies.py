"""Whatever hpckit imports is declared in setup.cfg."""

import ast
import configparser
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def canonical(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def declared(lines):
    return {canonical(line) for line in lines.splitlines() if line}


def imported_packages(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_is_declared():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    required = declared(setup["options"]["install_requires"])
    for_web = required | declared(setup["options.extras_require"]["web"])
    providers, missing = packages_distributions(), set()
    for file in (ROOT / "hpckit").rglob("*.py"):
        allowed = for_web if file.parent.name == "web" else required
        for package in set(imported_packages(file)) - sys.stdlib_module_names - {"hpckit"}:
            if allowed.isdisjoint(map(canonical, providers.get(package, [package]))):
                missing.add(f"{file.relative_to(ROOT)} imports {package}")
    assert not missing
