"""Turn a time column into numbers: seconds, where it holds dates or times of day."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from hpckit.errors import HpckitError
from hpckit.formats.tables.columns import MISSING_WORDS, Place, looks_numeric, number_in, spellings

_TIME_OF_DAY = re.compile(r"\d+:\d\d(:\d\d)?([.,]\d+)?")
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?[/-]\d\d?[/-]\d")
_DAY_FIRST = re.compile(r"\d\d?\.\d\d?\.\d")


class Clock:
    """Reads one column chunk by chunk, holding to the date format that its first chunk shows."""

    def __init__(self, name: str, time_format: str | None) -> None:
        self._name, self._format = name, time_format
        self.gave_seconds = False

    def read(self, cells: pd.Series, decimal: str, place: Place) -> np.ndarray:
        if cells.dtype.kind in "mM":
            times = self._seconds(cells)
        elif cells.dtype.kind in "iuf" and not self._format:
            times = cells.to_numpy(np.float64, na_value=np.nan)
        else:
            codes, texts = spellings(cells)
            times = self._parse(texts, decimal, place)[codes]
        if not np.isfinite(times).all():
            row = int(np.isfinite(times).argmin())
            found = "missing" if pd.isna(cells.iloc[row]) else repr(str(cells.iloc[row]))
            message = f"{place(row)}: the time in column {self._name!r} is {found}."
            if self.gave_seconds:
                message += " If it is a date, give its spelling with --time-format."
            raise HpckitError(message)
        return times

    def _parse(self, texts: list[str], decimal: str, place: Place) -> np.ndarray:
        given = [text for text in texts if text not in MISSING_WORDS]
        if not self._format and (not given or any(map(looks_numeric, given[:10]))):
            return np.array([number_in(text, decimal) for text in texts], np.float64)
        if not self._format and _TIME_OF_DAY.fullmatch(given[0]):
            with_hours = (f"0:{text}" if text.count(":") == 1 else text for text in texts)
            padded = [text.replace(",", ".") for text in with_hours]
            return self._seconds(pd.to_timedelta(pd.Series(padded), errors="coerce"))
        stamps = pd.Series([re.sub(r"(?<=\d)T(?=\d)", " ", text) for text in texts])
        self._format = self._format or self._find_format(stamps[stamps != ""], place)
        return self._dates(stamps, self._format)

    def _find_format(self, stamps: pd.Series, place: Place) -> str:
        first = stamps.iloc[0]
        if re.match(r"\d{4}-\d\d-\d\d", first):
            return "ISO8601"
        with warnings.catch_warnings(action="ignore"):
            guesses = {
                day_first: guess_datetime_format(first, dayfirst=day_first) or "ISO8601"
                for day_first in (False, True)
            }
        if not _DAY_OR_MONTH_FIRST.match(first):
            return guesses[bool(_DAY_FIRST.match(first))]
        fitting = {f for f in guesses.values() if not np.isnan(self._dates(stamps, f)).any()}
        if len(fitting) > 1:
            raise HpckitError(
                f"{place(0)}: dates like {first!r} may put the day or the month first. Say which "
                f"with --time-format '{guesses[True]}' or '{guesses[False]}'."
            )
        return fitting.pop() if fitting else guesses[False]

    def _dates(self, stamps: pd.Series, spelling: str) -> np.ndarray:
        # Loggers drop the fraction on a whole second.
        whole = re.sub(r"(?<=%S)\.%f", "", spelling.replace("%dT", "%d "))
        times = np.full(len(stamps), np.nan)
        for variant in {whole, whole.replace("%S", "%S.%f")}:
            try:
                parsed = pd.to_datetime(stamps, format=variant, errors="coerce", utc=True)
            except (ValueError, re.error) as error:
                raise HpckitError(f"{spelling!r} is not a time format: {error}.") from None
            times = np.fmin(times, self._seconds(parsed))
        return times

    def _seconds(self, stamps: pd.Series) -> np.ndarray:
        self.gave_seconds = True
        if stamps.dtype.kind == "M":
            stamps = stamps - pd.Timestamp(0, tz="UTC" if stamps.dt.tz else None)
        return stamps.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
