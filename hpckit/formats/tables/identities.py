"""Tell which trajectory each row of a table belongs to, and refuse ids that mix trials up."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError, listing
from hpckit.formats.files import SourceFile
from hpckit.formats.tables import roles
from hpckit.formats.tables.columns import Place, spellings, typed
from hpckit.store import names

ID_HINT = "Name the columns that identify a trajectory with --id, such as --id participant,trial."
_FILL_HINT = "Fill it in, or name other id columns with --id."
_WHOLE_NUMBER = re.compile(r"^(-?\d+)[.,]0+$")
_SUMMARY_WORDS = {"total", "totals", "sum", "mean", "average", "grand total"}


class Identities:
    """Numbers trajectories in the order of their first rows."""

    def __init__(self, id_names: list[str], columns: Sequence[str], chosen: bool) -> None:
        """`chosen` says whether the user named the ids. Those not in `columns` are in the path."""
        self.names, self._chosen = id_names, chosen
        self.columns = [name for name in id_names if name in columns]
        self.runs = 0
        """How many unbroken runs of one trajectory's rows there are."""
        self.in_two_files: tuple[int, SourceFile, SourceFile] | None = None
        self._numbers: dict[tuple[str, ...], int] = {}
        self._files: list[SourceFile] = []
        self._lengths, self._last = np.zeros(0, np.int64), -1

    @property
    def lengths(self) -> np.ndarray:
        return self._lengths[: len(self._numbers)]

    def owners(
        self,
        cells: dict[str, pd.Series],
        files: Sequence[SourceFile],
        sources: np.ndarray,
        place: Place,
    ) -> np.ndarray:
        """Each row's trajectory. Row `k` is from `files[sources[k]]`."""
        spelled = [
            _id_spellings(cells[name])
            if name in self.columns
            else (sources, [file.fields.get(name, file.name) for file in files])
            for name in self.names
        ]
        changes = np.diff(sources, prepend=-1) != 0
        for codes, _ in spelled:
            changes[1:] |= codes[1:] != codes[:-1]
        run_starts = np.flatnonzero(changes)
        combination = sources[run_starts]
        for codes, texts in spelled:
            combination = pd.factorize(combination * len(texts) + codes[run_starts])[0]
        examples = run_starts[np.unique(combination, return_index=True)[1]]

        parts = [[texts[code] for code in codes[examples].tolist()] for codes, texts in spelled]
        for name, part in zip(self.names, parts, strict=True):
            if "" in part:
                row = examples[part.index("")]
                raise HpckitError(f"{place(row)}: the id column {name!r} is empty. {_FILL_HINT}")
        keys = zip(zip(*parts, strict=True), sources[examples].tolist(), strict=True)
        numbers = [self._number(key, files[source]) for key, source in keys]

        run_owners = np.array(numbers, np.int32)[combination]
        run_lengths = np.diff(run_starts, append=len(sources))
        if len(self._numbers) > len(self._lengths):
            self._lengths = np.concatenate([self._lengths, np.zeros(len(self._numbers), np.int64)])
        np.add.at(self._lengths, run_owners, run_lengths)
        self.runs += int(np.count_nonzero(np.diff(run_owners, prepend=self._last)))
        self._last = run_owners[-1]
        return run_owners.repeat(run_lengths)

    def _number(self, key: tuple[str, ...], file: SourceFile) -> int:
        number = self._numbers.setdefault(key, len(self._numbers))
        if number == len(self._files):
            self._files.append(file)
        elif self._files[number] is not file and not self.in_two_files:
            self.in_two_files = number, self._files[number], file
        return number

    def _parts(self) -> dict[str, tuple[str, ...]]:
        return dict(zip(self.names, zip(*self._numbers, strict=True), strict=True))

    def drop_if_needless(self, name: str) -> None:
        """Take a column out of the ids if the others tell all trajectories apart without it."""
        if name not in self.names or len(self.names) == 1:
            return
        at = self.names.index(name)
        numbers = {key[:at] + key[at + 1 :]: number for key, number in self._numbers.items()}
        if len(numbers) == len(self._numbers):
            self._numbers = numbers
            self.names.remove(name)
            self.columns.remove(name)

    def labels(self) -> np.ndarray:
        if not self._chosen:
            for name, texts in self._parts().items():
                if roles.names_whole_trajectory(name) and len(set(texts)) == len(texts):
                    return np.array(texts, object)
        return np.array(["/".join(key) for key in self._numbers], object)

    def variables(self) -> dict[str, np.ndarray]:
        return {
            roles.variable_name(name): typed(texts, counts=roles.level(name) == roles.TRIAL)
            for name, texts in self._parts().items()
            if names.folded(name) not in ("trajectory", roles.ROW) and self.names != [roles.FILE]
        }

    def check(self, ids: np.ndarray, has_time: bool) -> None:
        source, lengths = self._files[0].path, self.lengths
        if self.in_two_files and not (self._chosen and has_time):
            number, first, second = self.in_two_files
            keys = ",".join(self.names)
            raise HpckitError(
                f"Both {first.path} and {second.path} have rows of {ids[number]!r}. If they are "
                f"separate trials, use --id file,{keys}. If they are parts of one, and have a time "
                f"column, use --id {keys}."
            )
        if not self._chosen and self.columns and len(ids) > 1 and lengths.max() == 1:
            raise HpckitError(f"{source}: each row has its own {listing(self.columns)}. {ID_HINT}")

        spelled: dict[str, int] = {}
        for key, number in self._numbers.items() if self.columns else ():
            if lengths[number] == 1 and _SUMMARY_WORDS & set(map(names.folded, key)):
                raise HpckitError(f"{source} has a summary row ({ids[number]}). Delete it.")
            other = spelled.setdefault(names.folded(ids[number]).replace("./", "/"), number)
            # "a" and "A" may be two letters. But only a row or two under one is a typing error.
            if other != number and min(lengths[other], lengths[number]) <= 2:
                raise HpckitError(
                    f"{source} has both {ids[other]!r} and {ids[number]!r} as ids. Spell them "
                    "alike if they are one trajectory, and rename one if not."
                )


def _id_spellings(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A spreadsheet saves trial 12 as 12.0."""
    codes, texts = spellings(cells)
    return codes, [_WHOLE_NUMBER.sub(r"\1", text) if text[-1:] == "0" else text for text in texts]
