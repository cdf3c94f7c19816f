"""Settle what the options leave open, by leaving exemplars out and classifying them.

The candidates are each embedding, a few bandwidths around its median distance, and a few numbers of
nearest exemplars. They are judged by the Brier score, which is steadier than accuracy on a few
dozen exemplars. One replaces the usual choice only if it is better by a standard error.
"""

import dataclasses
import itertools
from typing import Any

import numpy as np

from hpckit.distances.groups import EACH_TRAJECTORY
from hpckit.distances.inputs import channel_weights
from hpckit.distances.mmd import median_distance
from hpckit.distances.scaling import Scaling, Survey
from hpckit.stages.labels import Exemplars, drawn
from hpckit.stages.options import ClassifierOptions
from hpckit.stages.spaces import Space, StageMeans, stage_slices
from hpckit.store.capacity import require_memory

_LONGEST = {"states": 64, "path": 1000}
# The first of each is the usual choice.
_BANDWIDTH_FACTORS, _NEAREST = (0.5, 0.25, 1, 2), ("all", 3, 1)
_SHARPNESS = np.geomspace(0.5, 30, 13)
_MOST_EXEMPLARS, _MOST_FOLDS, _MEDIAN_SAMPLES = 300, 30, 500

Settings = dict[str, Any]
"""Everything that a fitted rule needs beside its exemplars, as JSON."""


def space_of(settings: Settings) -> Space:
    scaling, flat = Scaling(**settings["scaling"]), settings["scale"] == "flat"
    embedding, sigma = settings.get("embedding", "path"), settings.get("sigma")
    return Space(scaling, settings["length"], flat, embedding, sigma)


def means_of(settings: Settings, stages: list[slice], within: Any) -> StageMeans:
    nearest = None if settings.get("nearest", "all") == "all" else settings["nearest"]
    return StageMeans(stages, within, nearest, settings.get("unbiased", False))


def settle(exemplars: Exemplars, options: ClassifierOptions) -> Settings:
    trials, settings = exemplars.trials, options.resolved()
    survey, weights = Survey.of([trials]), channel_weights(options.weights, trials.channels)
    by_trial = settings["scale"] == "trajectory"
    scales = {"scaling": settings["scale"], "novelty": "trajectory" if by_trial else "zscore"}
    for name, scale in scales.items():
        settings[name] = dataclasses.asdict(Scaling.fit(survey, scale, weights, "float64"))
    if settings["scale"] == "flat":
        settings["scaling"]["centre"] = [0.0] * len(weights)
    if options.method == "dtw":
        return settings

    def sized(embedding: str) -> int:
        length = settings["length"] or min(int(trials.lengths.max()), _LONGEST[embedding])
        size = 16 * len(trials) * length * len(weights)
        require_memory(size, "Resampling the exemplars", "Use a smaller length.")
        return length

    if options.method == "centroid":
        return settings | {"length": sized("path")}
    embeddings = [settings["embedding"]] if settings["embedding"] else list(_LONGEST)
    return _best(exemplars, [settings | {"embedding": e, "length": sized(e)} for e in embeddings])


def _best(exemplars: Exemplars, embeddings: list[Settings]) -> Settings:
    if len(embeddings) == 1 and (only := embeddings[0])["sigma"]:
        return only | {"nearest": only["nearest"] or "all"}
    per_stage = max(3, _MOST_EXEMPLARS // len(exemplars.classes))
    sample = exemplars.take(drawn(exemplars.codes, per_stage, 0))
    folds, candidates, losses = _usable_folds(sample), [], []
    for settings in embeddings if folds else embeddings[-1:]:
        space, given = space_of(settings), settings["sigma"]
        samples = space.samples(sample.trials)
        samples -= np.tile(samples.reshape(-1, len(space.scaling.gain)).mean(axis=0), space.length)
        median = _median(samples, space)
        counts = [settings["nearest"]] if settings["nearest"] else _NEAREST[: 1 if given else None]
        for sigma in [given] if given else np.multiply(median, _BANDWIDTH_FACTORS).tolist():
            squares = dataclasses.replace(space, sigma=sigma).squared(samples, None)
            for nearest in counts:
                candidates.append(settings | {"sigma": sigma, "nearest": nearest})
                if not folds:
                    return candidates[0]
                losses.append(_losses(squares, sample, folds, candidates[-1]))
    excess = np.array(losses) - losses[0]
    doubt = excess.std(axis=1) / np.sqrt(excess.shape[1])
    return candidates[np.argmin(np.round(excess.mean(axis=1) + doubt, 9))]


def _median(samples: np.ndarray, space: Space) -> float:
    points = samples.reshape(len(samples) * space.length, -1)
    points = points if space.embedding == "states" else samples
    rows = np.random.default_rng(0).permutation(len(points))[:_MEDIAN_SAMPLES]
    return median_distance(points[rows])


def _usable_folds(exemplars: Exemplars) -> list[tuple[np.ndarray, np.ndarray]]:
    """(tested, kept) rows. Whole participants are left out, unless that loses some stage's test."""
    codes, stages = exemplars.codes, np.unique(exemplars.codes)
    for unit in None, EACH_TRAJECTORY:
        fold_of, folds = exemplars.folds(unit, _MOST_FOLDS)[1], []
        for fold in np.unique(fold_of):
            kept = np.flatnonzero(fold_of != fold)
            tested = np.flatnonzero((fold_of == fold) & np.isin(codes, codes[kept]))
            folds += [(tested, kept)] * bool(len(tested))
        if len({*itertools.chain(*(codes[tested] for tested, _ in folds))}) == len(stages):
            break
    return folds


def _losses(
    squares: np.ndarray,
    exemplars: Exemplars,
    folds: list[tuple[np.ndarray, np.ndarray]],
    settings: Settings,
) -> np.ndarray:
    """Each tested exemplar's Brier score, under the softmax of distances that scores best."""
    codes, count, rows = exemplars.codes, len(exemplars.classes), []
    for tested, kept in folds:
        stages = stage_slices(codes[kept], count)
        means = means_of(settings, stages, lambda own, k=kept: squares[k[own]][:, k[own]])
        rows.append(np.sqrt(means(squares[tested][:, kept])))
    gaps = np.concatenate(rows)
    gaps -= gaps.min(axis=1, keepdims=True)
    gaps /= gaps[np.isfinite(gaps)].mean() or 1
    truth = np.eye(count)[np.concatenate([codes[tested] for tested, _ in folds])]
    odds = np.exp(-np.multiply.outer(_SHARPNESS, gaps))
    losses = ((odds / odds.sum(axis=2, keepdims=True) - truth) ** 2).sum(axis=2)
    return losses[losses.mean(axis=1).argmin()]
