"""The keywords of hpckit's functions. `make schemas` writes this file."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal, Required, TypeAlias, TypedDict

from numpy.typing import ArrayLike, DTypeLike

Source: TypeAlias = str | PathLike[str] | ArrayLike | Iterable[Any] | Mapping[Any, Any]
"""Trajectories: a Dataset, a store, files, a DataFrame, or arrays."""


class ComputeKeywords(TypedDict, total=False):
    threads: int | None
    workers: int | None
    scheduler: str | None
    cluster: str | PathLike[str] | None
    progress: bool
    client: Any


class CallKeywords(ComputeKeywords, total=False):
    out: str | PathLike[str] | None
    overwrite: bool


class ReadKeywords(TypedDict, total=False):
    separator: str | None
    encoding: str
    id: str | float | PathLike[str] | Iterable[Any] | None
    time: str | None
    time_axis: Literal["first", "last"] | None
    channels: str | float | PathLike[str] | Iterable[Any] | None
    channel_kinds: str | float | PathLike[str] | Iterable[Any] | None
    variables: str | float | PathLike[str] | Iterable[Any] | None
    rename: str | float | PathLike[str] | Iterable[Any] | None
    where: str | float | PathLike[str] | Iterable[Any] | None
    align: str | float | PathLike[str] | Iterable[Any] | None
    missing: Literal["error", "interpolate"]
    max_gap: float | None
    na: str | float | PathLike[str] | Iterable[Any] | None
    decimal: Literal[".", ","] | None
    time_format: str | None


class LabelingKeywords(TypedDict, total=False):
    pairs: int
    first_check: int
    check_every: int
    lease_seconds: float
    metrics: str | float | PathLike[str] | Iterable[Any]
    seed: int
    strategy: Literal["farpls", "baseline", "active"]


class ClusterKeywords(ReadKeywords, CallKeywords, total=False):
    scale: Literal["none", "zscore", "trajectory"] | None
    weights: Mapping[Any, Any] | str | float | PathLike[str] | Iterable[Any] | None
    window: int | None
    cost: Literal["sqeuclidean", "euclidean"]
    normalize: bool
    embedding: Literal["path", "states"]
    length: int
    sigma: float | None
    seed: int
    dtype: DTypeLike
    device: Literal["cpu", "cuda"]
    max_k: int
    metric: str
    criteria: Mapping[Any, Any] | str | float | PathLike[str] | Iterable[Any] | None
    method: Literal["kmedoids", "average", "complete"]
    starts: int | None
    resamples: int
    sample_size: int | None
    matrices: str | PathLike[str] | None


class DistanceMatrixKeywords(ReadKeywords, CallKeywords, total=False):
    scale: Literal["none", "zscore", "trajectory"] | None
    weights: Mapping[Any, Any] | str | float | PathLike[str] | Iterable[Any] | None
    window: int | None
    cost: Literal["sqeuclidean", "euclidean"]
    normalize: bool
    embedding: Literal["path", "states"]
    length: int
    sigma: float | None
    seed: int
    dtype: DTypeLike
    device: Literal["cpu", "cuda"]
    metric: str
    by: str | None
    extend: bool


class DtwMatrixKeywords(ReadKeywords, CallKeywords, total=False):
    scale: Literal["none", "zscore", "trajectory"] | None
    weights: Mapping[Any, Any] | str | float | PathLike[str] | Iterable[Any] | None
    window: int | None
    cost: Literal["sqeuclidean", "euclidean"]
    normalize: bool
    dtype: DTypeLike
    device: Literal["cpu", "cuda"]
    extend: bool


class DtwPathKeywords(ReadKeywords, total=False):
    scale: Literal["none", "zscore", "trajectory"] | None
    weights: Mapping[Any, Any] | str | float | PathLike[str] | Iterable[Any] | None
    window: int | None
    cost: Literal["sqeuclidean", "euclidean"]
    normalize: bool


class FeaturesKeywords(ReadKeywords, CallKeywords, total=False): ...


class FitPreferencesKeywords(CallKeywords, total=False):
    separator: str | None
    encoding: str
    left: str
    right: str
    winner: str
    labeler: str | None
    check: str | None
    count: str | None
    outcomes: str | float | PathLike[str] | Iterable[Any]
    similar_names: Literal["same", "different"] | None
    repeats: Literal["count", "check"]
    ties: Literal["davidson", "half"]
    prior: Literal["auto", "none"] | float | None
    weigh_labelers: bool | None
    intervals: bool
    level: float
    use: str | float | PathLike[str] | Iterable[Any] | None
    seed: int


class MmdMatrixKeywords(ReadKeywords, CallKeywords, total=False):
    weights: Mapping[Any, Any] | str | float | PathLike[str] | Iterable[Any] | None
    embedding: Literal["path", "states"]
    length: int
    sigma: float | None
    seed: int
    dtype: DTypeLike
    device: Literal["cpu", "cuda"]
    by: str | None
    extend: bool


class MmdTestKeywords(ReadKeywords, CallKeywords, total=False):
    scale: Literal["none", "zscore", "trajectory"] | None
    weights: Mapping[Any, Any] | str | float | PathLike[str] | Iterable[Any] | None
    embedding: Literal["path", "states"]
    length: int
    sigma: float | None
    seed: int
    dtype: DTypeLike
    device: Literal["cpu", "cuda"]
    by: Required[str]
    unit: str | None
    trend: bool | None
    duration: bool
    permutations: int


class NeighborsKeywords(ReadKeywords, CallKeywords, total=False):
    scale: Literal["none", "zscore", "trajectory"] | None
    weights: Mapping[Any, Any] | str | float | PathLike[str] | Iterable[Any] | None
    window: int | None
    cost: Literal["sqeuclidean", "euclidean"]
    normalize: bool
    embedding: Literal["path", "states"]
    length: int
    sigma: float | None
    seed: int
    dtype: DTypeLike
    device: Literal["cpu", "cuda"]
    metric: str
    k: int


class RunKeywords(ComputeKeywords, total=False): ...


class SampleKeywords(ReadKeywords, CallKeywords, total=False):
    balance: str | float | PathLike[str] | Iterable[Any] | None
    seed: int
    by: str | None


class SimulateKeywords(CallKeywords, total=False):
    participants: int
    trials: int
    seed: int
    setup: Mapping[Any, Any] | str | PathLike[str] | None


class SlurmClusterKeywords(TypedDict, total=False):
    partition: str | None
    account: str | None
    qos: str | None
    cpus: int
    mem: str | None
    mem_per_cpu: str | None
    gpus: int
    time: str
    sbatch: Mapping[Any, Any]
    version: int
    workers: int
    one_job: bool
    array_limit: int
    interface: str | None
    setup: str | float | PathLike[str] | Iterable[Any]
    driver: Mapping[Any, Any]
    replacements: int | None
    requeues: int
    connect_seconds: float
    poll_seconds: float


class StudyKeywords(CallKeywords, total=False):
    grid: Mapping[Any, Any]
    fixed: Mapping[Any, Any]
    null_with: Mapping[Any, Any] | None
    replicates: int
    alpha: float
    power: float
    size: str
    maximize: str | None
    seed: int
    pool: str | float | PathLike[str] | Iterable[Any] | None
