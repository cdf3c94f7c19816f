"""From replicates to power, effects and their Monte Carlo intervals."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.store.result_store import Arrays
from hpckit.studies.conditions import GRID, NULL, Condition
from hpckit.studies.designs import EFFECT, PVALUE
from hpckit.studies.options import StudyOptions

if TYPE_CHECKING:
    import xarray as xr

_Z = 1.959963984540054


class Replicates:
    """What is known so far, by each condition's key."""

    def __init__(self, count: int) -> None:
        self._count, self.reused = count, 0
        self._columns: dict[tuple[str, str], np.ndarray] = {}
        self._errors: dict[str, np.ndarray] = {}
        self._first_seen: dict[str, int] = {}

    @property
    def names(self) -> list[str]:
        """In the order in which the design returns them."""
        return sorted(self._first_seen, key=lambda name: (self._first_seen[name], name))

    def column(self, key: str, name: str) -> np.ndarray:
        if (key, name) not in self._columns:
            self._columns[key, name] = np.full(self._count, np.nan)
        return self._columns[key, name]

    def errors(self, key: str) -> np.ndarray:
        """None where a replicate has not run, and empty where it went well."""
        if key not in self._errors:
            self._errors[key] = np.full(self._count, None)
        return self._errors[key]

    def missing(self, key: str) -> np.ndarray:
        return np.flatnonzero(np.equal(self.errors(key), None))  # type: ignore[call-overload]

    def add(self, part: Arrays, retry: bool = False) -> None:
        """With `retry`, the part is an earlier run's, and its failures are to be tried again."""
        kept, key = part["numbers"] < self._count, part["key"].item()
        kept &= (part["errors"] == "") | (not retry)
        self.errors(key)[part["numbers"][kept]] = part["errors"][kept].tolist()
        self.reused += retry * int(kept.sum())
        for place, name in enumerate(part["names"].tolist()):
            self.column(key, name)[part["numbers"][kept]] = part["values"][kept, place]
            self._first_seen[name] = min(self._first_seen.get(name, place), place)


def replicates_in(result: "xr.Dataset") -> Iterator[Arrays]:
    """A finished study as parts, for a run that extends it."""
    tests = result["test"].values
    names = np.array([*result["outcome"].values, *EFFECT + tests, *PVALUE + tests], str)
    tables = [result[name].values for name in ("value", "estimate", "pvalue")]
    for row, key in enumerate(result["key"].values):
        yield {
            "key": np.array(key),
            "numbers": np.arange(result.sizes["replicate"]),
            "names": names,
            "values": np.hstack([table[row] for table in tables]),
            "errors": result["error"].values[row].astype(str),
        }


def _share(name: str, hits: np.ndarray, count: np.ndarray) -> dict[str, np.ndarray]:
    """With Wilson's 95% interval."""
    middle = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * np.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    low, high = np.clip([middle - reach, middle + reach], 0, 1)
    return {name: hits / count, f"{name}_low": low, f"{name}_high": high}


def _mean(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Over the replicates that have a finite value, with its 95% t interval."""
    from scipy.special import stdtrit

    known = np.isfinite(values)
    count = np.where(known.any(axis=1), known.sum(axis=1), np.nan)
    mean, spare = values.sum(axis=1, where=known) / count, np.where(count > 1, count - 1, np.nan)
    squares = np.square(values - mean[:, None], where=known, out=np.zeros_like(values)).sum(axis=1)
    reach = stdtrit(spare, 0.975) * np.sqrt(squares / spare / count)
    return {name: mean, f"{name}_low": mean - reach, f"{name}_high": mean + reach}


def _smallest(conditions: list[Condition], power: np.ndarray, options: StudyOptions) -> np.ndarray:
    """The least size that reaches the target, among the conditions that differ only in size."""
    families: dict[str, list[int]] = {}
    for row, condition in enumerate(conditions):
        if condition.role == GRID and isinstance(condition.labels.get(options.size), int | float):
            families.setdefault(str(condition.labels | {options.size: None}), []).append(row)
    smallest = np.full(power.shape, np.nan)
    for rows in families.values():
        sizes = np.array([[conditions[row].labels[options.size]] for row in rows], float)
        smallest[rows] = np.fmin.reduce(np.where(power[rows] >= options.power, sizes, np.nan))
    return smallest


def _labels(conditions: list[Condition], name: str) -> np.ndarray:
    labels = [condition.labels[name] for condition in conditions]
    is_numeric = all(isinstance(label, int | float) for label in labels)
    return np.array(labels) if is_numeric else np.array(list(map(str, labels)), object)


def gaps_in(result: "xr.Dataset") -> list[str]:
    """Notes on the replicates that ran, and gave no usable number for something."""
    ran = int((result["error"] == "").sum())
    undefined = result["undefined"].sum("condition")
    lacking = ran - result["count"].sum("condition")
    return [
        f"{name}: {count:,} of {ran:,} replicates {fault}"
        for counts, fault in (
            (undefined, "have no p-value, and count as finding nothing"),
            (lacking, "have no finite value, and are left out of its mean"),
        )
        for name, count in counts.to_series().items()
        if count
    ]


def summarised(
    known: Replicates, conditions: list[Condition], options: StudyOptions
) -> "xr.Dataset":
    import xarray as xr

    tests = [name.removeprefix(EFFECT) for name in known.names if name.startswith(EFFECT)]
    outcomes = [name for name in known.names if not name.startswith((EFFECT, PVALUE))]

    def table(names: list[str]) -> np.ndarray:
        columns = [
            [known.column(condition.key, name) for name in names] for condition in conditions
        ]
        return np.reshape(columns, (len(conditions), len(names), options.replicates)).swapaxes(1, 2)

    values = table(outcomes)
    estimates = table([EFFECT + name for name in tests])
    pvalues = table([PVALUE + name for name in tests])
    errors = np.array([known.errors(condition.key) for condition in conditions])
    roles = np.array([condition.role for condition in conditions], object)
    ran = (errors == "").sum(axis=1)[:, None]
    significant = pvalues <= options.alpha
    effect = _mean("effect", estimates)
    wrong = (significant & (estimates * np.sign(effect["effect"])[:, None] < 0)).sum(axis=1)
    by_test = {
        **_share("power", significant.sum(axis=1), ran),
        **effect,
        **_share("wrong_sign", np.where((roles == NULL)[:, None], np.nan, wrong), ran),
        "undefined": ran - (~np.isnan(pvalues)).sum(axis=1),
    }
    if options.size in options.grid:
        by_test |= {
            "smallest": _smallest(conditions, by_test["power"], options),
            "smallest_sure": _smallest(conditions, by_test["power_low"], options),
        }
    variables: dict[str, Any] = {
        "role": ("condition", roles),
        "failed": ("condition", options.replicates - ran[:, 0]),
        **{name: (("condition", "test"), column) for name, column in by_test.items()},
        **{
            name: (("condition", "outcome"), column)
            for name, column in _mean("mean", values).items()
        },
        "count": (("condition", "outcome"), np.isfinite(values).sum(axis=1)),
        "value": (("condition", "replicate", "outcome"), values),
        "estimate": (("condition", "replicate", "test"), estimates),
        "pvalue": (("condition", "replicate", "test"), pvalues),
        "error": (("condition", "replicate"), errors),
        "key": ("condition", np.array([condition.key for condition in conditions], object)),
    }
    labels = {
        "condition": [condition.name for condition in conditions],
        "test": tests,
        "outcome": outcomes,
    }
    taken = {*variables, *labels, "replicate"}
    columns = {
        name: f"grid_{name}" if name in taken else name.replace("/", "_") for name in options.grid
    }
    return xr.Dataset(
        {variable: ("condition", _labels(conditions, name)) for name, variable in columns.items()}
        | variables,
        {name: np.array(names, object) for name, names in labels.items()}
        | {"replicate": np.arange(options.replicates)},
        {
            "grid": list(columns.values()),
            "size": columns.get(options.size),
            "alpha": options.alpha,
            "target_power": options.power,
            "maximize": options.maximize,
            "seed": options.seed,
        },
    )
