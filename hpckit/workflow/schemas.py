"""JSON Schemas of the files that users write. Run as a module, it writes them into a folder."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic.json_schema import models_json_schema

from hpckit.engine.profile import Profile
from hpckit.registry import ANALYSES
from hpckit.web.options import FlyingFile, LabellingFile
from hpckit.workflow.job import Job


def _job_schema() -> dict[str, Any]:
    analyses, schema = ANALYSES.all(), Job.model_json_schema()
    references, shared = models_json_schema([(model, "validation") for model in analyses.values()])
    for verb, model in analyses.items():
        step = shared["$defs"][references[model, "validation"]["$ref"].rpartition("/")[2]]
        sweep = {
            "description": "Run the step for each combination of these options' values.",
            "type": "object",
            "propertyNames": {"enum": list(step["properties"])},
            "additionalProperties": {"type": "array", "minItems": 1},
        }
        step["properties"] = {"run": {"const": verb}, **step["properties"], "sweep": sweep}
        # A swept option is not missing.
        step["anyOf"] = [{"required": step.get("required", [])}, {"required": ["sweep"]}]
        step["required"] = ["run"]
    patterns = schema["properties"]["steps"]["patternProperties"]
    patterns.update(dict.fromkeys(patterns, {"oneOf": list(references.values())}))  # noqa: RUF024
    return shared | schema


def schemas() -> dict[str, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    models: dict[str, Any] = {"profile": Profile, "label": LabellingFile, "fly": FlyingFile}
    found = {"job": _job_schema()} | {n: model.model_json_schema() for n, model in models.items()}
    return {
        f"{name}.schema.json": json.dumps(dialect | schema, indent=2) + "\n"
        for name, schema in found.items()
    }


if __name__ == "__main__":
    for file_name, text in schemas().items():
        Path(sys.argv[1], file_name).write_text(text, encoding="utf-8")
