"""The .ts format of the UCR/UEA time series archives."""

import io
from collections.abc import Iterator

import numpy as np

from hpckit.errors import HpckitError
from hpckit.formats import Episode, Format, ReadOptions, SourceFile
from hpckit.store.trajectories import numbered


class Uea(Format):
    title = "UCR/UEA"
    suffixes = (".ts",)

    def episodes(self, file: SourceFile, options: ReadOptions) -> Iterator[Episode]:
        """A case is one line: its channels between colons, and then its class or target value."""
        settings: dict[str, str] = {}
        count = 0
        with file.open() as stream:
            for number, raw in enumerate(io.TextIOWrapper(stream, options.encoding), 1):
                line, place = raw.lstrip("\ufeff").strip(), f"{file.path}, line {number:,}"
                if not line or line.startswith(("#", "%")):
                    continue
                if line.startswith("@") and "@data" not in settings:
                    key, *values = line.lower().split()
                    settings[key] = values[0] if values else ""
                elif "@data" not in settings:
                    raise HpckitError(f"{place}: there is data before the @data line.")
                elif settings.get("@timestamps") == "true":
                    raise HpckitError(f"{file.path} has time stamps. Save it as a long-format CSV.")
                else:
                    yield _case(str(count), line.split(":"), settings, place)
                    count += 1


def _case(name: str, fields: list[str], settings: dict[str, str], place: str) -> Episode:
    variables: dict[str, object] = {}
    try:
        if settings.get("@classlabel") == "true":
            variables["label"] = fields.pop().strip()
        elif settings.get("@targetlabel") == "true":
            variables["target"] = float(fields.pop())
        channels = [np.array(field.replace("?", "nan").split(","), float) for field in fields]
    except ValueError as error:
        raise HpckitError(f"{place}: {error}.") from None
    if len({len(channel) for channel in channels}) != 1:
        raise HpckitError(f"{place}: expected channels of one length, then the label.")
    return Episode(name, np.array(channels).T, numbered(len(channels)), variables=variables)
