"""JSON Schemas of the files that users write. Run as a module, it writes them into a folder."""

import json
import sys
from pathlib import Path

from hpckit.engine.profile import Profile
from hpckit.web.options import FlyingFile, LabellingFile
from hpckit.workflow.job import Job


def schemas() -> dict[str, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": json.dumps(dialect | model.model_json_schema(), indent=2) + "\n"
        for name, model in (
            ("job", Job),
            ("profile", Profile),
            ("label", LabellingFile),
            ("fly", FlyingFile),
        )
    }


if __name__ == "__main__":
    for file_name, text in schemas().items():
        Path(sys.argv[1], file_name).write_text(text, encoding="utf-8")
