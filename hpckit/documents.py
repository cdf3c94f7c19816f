"""Read a YAML file into a parameter model, with errors that give the line and the key."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from hpckit.errors import HpckitError
from hpckit.parameters import IN_A_FILE, first_problem

_MAX_BYTES, _MAX_VALUES, _MAX_DEPTH = 1 << 20, 100_000, 20

Model = TypeVar("Model", bound=BaseModel)
Keys = tuple[str | int, ...]


def read_document(path: Path, model: type[Model]) -> Model:
    path = path.expanduser()
    with path.open("rb") as file:
        text = file.read(_MAX_BYTES + 1)
    if len(text) > _MAX_BYTES:
        raise HpckitError(f"{path} is over the limit of 1 MB for a YAML file.")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        hint = ""
        if "flow" in str(error):
            hint = " Inside { } or [ ], quote text that has a ?, a comma or {fields}."
        raise HpckitError(
            f"{path} is not valid YAML: {' '.join(str(error).split())}.{hint}"
        ) from None
    if not isinstance(root, yaml.MappingNode):
        raise HpckitError(f"{path} must hold keys and values, such as `seed: 0`.")

    reader = _Reader(path)
    try:
        return model.model_validate(reader.value_of(root, ()), context=IN_A_FILE)
    except ValidationError as error:
        problem = error.errors()[0]
        keys: Keys = ()
        for key in *problem["loc"], getattr(problem.get("ctx", {}).get("error"), "key", None):
            if key is not None and (*keys, key) in reader.lines:
                keys = (*keys, key)
        raise reader.fault(keys, first_problem(error, str(keys[-1]) if keys else None)) from None


class _Reader:
    """Leaves every value as text, for the model to convert.

    YAML's own guesses are traps: `2:00:00` is 7200, `007` is 7, and `no` is false.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.lines, self._count = path, dict[Keys, int](), 0

    def fault(self, keys: Keys, message: str) -> HpckitError:
        place = f", line {self.lines[keys]}, {'.'.join(map(str, keys))}" if keys else ""
        return HpckitError(f"{self.path}{place}: {message}")

    def value_of(self, node: yaml.Node, keys: Keys) -> Any:
        self._count += 1
        self.lines.setdefault(keys, node.start_mark.line + 1)
        if self._count > _MAX_VALUES or len(keys) > _MAX_DEPTH:
            raise self.fault(
                (), f"It is past the limit of {_MAX_VALUES:,} values or {_MAX_DEPTH} levels."
            )
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.value_of(item, (*keys, k)) for k, item in enumerate(node.value)]
        values: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            name = str(key.value)
            if key.tag.endswith(":merge"):
                for part in item.value if isinstance(item, yaml.SequenceNode) else [item]:
                    if not isinstance(part, yaml.MappingNode):
                        raise self.fault(keys, "Only keys and values can be merged with <<.")
                    merged = self.value_of(part, (*keys, name)) | merged
                continue
            self.lines[*keys, name] = key.start_mark.line + 1
            if name in values:
                raise self.fault((*keys, name), "This key is given twice.")
            values[name] = self.value_of(item, (*keys, name))
        return merged | values
