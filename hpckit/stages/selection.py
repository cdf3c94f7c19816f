"""Settle what the options leave open, by leaving exemplars out and classifying them.

The usual rule is views. Its rivals compare all channels jointly, as paths or as states, with a few
bandwidths around the median distance and a few numbers of nearest exemplars. All are judged by the
Brier score, which is steadier than accuracy on a few dozen exemplars. Left-out exemplars cannot
show how a rival fails on trials that were recorded differently, so it needs a clear lead.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from hpckit.distances.inputs import channel_weights
from hpckit.distances.mmd import median_distance
from hpckit.distances.scaling import Scaling, Survey
from hpckit.stages.labels import Exemplars, drawn
from hpckit.stages.options import ClassifierOptions
from hpckit.stages.spaces import Space, StageMeans, stage_slices
from hpckit.stages.views import VIEWS_PER_CHANNEL, StageRegression, ViewRule, typical_similarity
from hpckit.store.capacity import require_memory
from hpckit.store.design import EACH_TRAJECTORY
from hpckit.store.rotations import Rotations

_LONGEST = {"views": 32, "states": 64, "path": 1000}
# The first of each is the usual choice.
_BANDWIDTH_FACTORS, _NEAREST = (0.5, 0.25, 1, 2), ("all", 3, 1)
_CLEAR_LEAD = 3  # In standard errors.
# The Brier scores of margins of about 3/4 and 1/4 of the mean one, under the sharpest softmax.
_WIDE_MARGIN, _CLOSE_CALL = 1e-20, 1e-6
_SHARPNESS = np.geomspace(0.5, 30, 13)
_MOST_EXEMPLARS, _MOST_FOLDS, _MEDIAN_SAMPLES = 300, 30, 500

Settings = dict[str, Any]
"""Everything that a fitted rule needs beside its exemplars, as JSON."""
Folds = list[tuple[np.ndarray, np.ndarray]]
"""The rows that each fold tests, and those that it keeps."""


def space_of(settings: Settings) -> Space:
    scaling, flat = Scaling(**settings["scaling"]), settings["scale"] == "flat"
    embedding, sigma = settings.get("embedding", "path"), settings.get("sigma")
    return Space(scaling, settings["length"], flat, embedding, sigma)


def means_of(settings: Settings, stages: list[slice], within: Any) -> StageMeans:
    nearest = None if settings.get("nearest", "all") == "all" else settings["nearest"]
    return StageMeans(stages, within, nearest, settings.get("unbiased", False))


def view_rule_of(settings: Settings, exemplars: Exemplars) -> ViewRule:
    scaling = Scaling(**settings["scaling"])
    return ViewRule(exemplars, scaling, settings["unbiased"], **settings["views"])


def settle(exemplars: Exemplars, options: ClassifierOptions) -> Settings:
    settings, channels = options.resolved(), exemplars.trials.channels
    by_trial = settings["scale"] == "trajectory"
    rotations = Rotations.fit([exemplars.trials], centred=by_trial)
    if rotations.parts:
        settings["rotations"] = {"parts": rotations.to_json()}
    exemplars = exemplars.compared(rotations)
    trials, survey = exemplars.trials, Survey.of([exemplars.trials]).pooled(rotations, channels)
    weights = rotations.weights(channel_weights(options.weights, channels), channels)
    scales = {"scaling": settings["scale"], "novelty": "trajectory" if by_trial else "zscore"}
    metric = options.voting_metric()
    may_shift = metric is None or metric.ignores_shifts
    for name, scale in scales.items():
        scaling = Scaling.fit(survey, scale, weights, "float64", may_shift)
        settings[name] = dataclasses.asdict(scaling)
    if settings["scale"] == "flat":
        settings["scaling"]["centre"] = [0.0] * len(weights)
    if metric:
        chosen = metric.fit(Scaling(**settings["scaling"]), [trials])
        return settings | {"fitted": chosen} if chosen else settings

    def sized(embedding: str) -> int:
        length = settings["length"] or min(int(trials.lengths.max()), _LONGEST[embedding])
        size = 16 * len(trials) * length * len(weights)
        size *= VIEWS_PER_CHANNEL if embedding == "views" else 1
        require_memory(size, "Resampling the exemplars", "Use a smaller length.")
        return length

    if options.method == "centroid":
        return settings | {"length": sized("path")}
    embeddings = [settings | {"embedding": e, "length": sized(e)} for e in options.embeddings()]
    if embeddings[0]["embedding"] != "views":
        return _best(exemplars, embeddings)
    usual = embeddings[0] | {"sigma": settings["sigma"] or 1.0, "nearest": "all"}
    # A rival keeps the views too, for the trials that are unlike every exemplar.
    views = {"length": usual["length"], "sigma": usual["sigma"], "weights": weights.tolist()}
    return _best(exemplars, [choice | {"views": views} for choice in (usual, *embeddings[1:])])


def _best(exemplars: Exemplars, embeddings: list[Settings]) -> Settings:
    usual = embeddings[0]
    if len(embeddings) == 1 and usual["sigma"]:
        return usual | {"nearest": usual["nearest"] or "all"}
    per_stage = max(3, _MOST_EXEMPLARS // len(exemplars.classes))
    sample = exemplars.take(drawn(exemplars.codes, per_stage, 0))
    folds, has_views = _usable_folds(sample), usual["embedding"] == "views"
    if not folds:
        return usual if has_views else next(_joint_candidates(sample, embeddings[-1]))[0]

    truth = np.concatenate([sample.codes[tested] for tested, _ in folds])
    candidates, losses = [], []
    for settings in embeddings[1:] if has_views else embeddings:
        for candidate, squares in _joint_candidates(sample, settings):
            candidates.append(candidate)
            losses.append(_brier_scores(_left_out_joint(sample, folds, candidate, squares), truth))
    best = _cautious_choice(losses, 1)
    if not has_views:
        return candidates[best]
    view_losses = _brier_scores(_left_out_views(sample, folds, usual), truth)
    return candidates[best] if _clearly_leads(losses[best], view_losses) else usual


def _clearly_leads(rival: np.ndarray, usual: np.ndarray) -> bool:
    """By several standard errors, or by wide margins where the usual rule has a close call."""
    has_wide_margins = rival.max() < _WIDE_MARGIN and usual.max() > _CLOSE_CALL
    return bool(has_wide_margins or _cautious_choice([usual, rival], _CLEAR_LEAD))


def _cautious_choice(losses: list[np.ndarray], errors: float) -> int:
    """The first candidate, unless another beats it by this many standard errors."""
    excess = np.array(losses) - losses[0]
    doubt = errors * excess.std(axis=1) / np.sqrt(excess.shape[1])
    return int(np.argmin(np.round(excess.mean(axis=1) + doubt, 9)))


def _joint_candidates(
    exemplars: Exemplars, settings: Settings
) -> Iterator[tuple[Settings, np.ndarray]]:
    """The rules to try for a path or for states, each with the exemplars' squared distances."""
    space, given = space_of(settings), settings["sigma"]
    samples = space.samples(exemplars.trials)
    samples -= np.tile(samples.reshape(-1, len(space.scaling.gain)).mean(axis=0), space.length)
    median = _median(samples, space)
    counts = [settings["nearest"]] if settings["nearest"] else _NEAREST[: 1 if given else None]
    for sigma in [given] if given else np.multiply(median, _BANDWIDTH_FACTORS).tolist():
        squares = dataclasses.replace(space, sigma=sigma).squared(samples, None)
        for nearest in counts:
            yield settings | {"sigma": sigma, "nearest": nearest}, squares


def _left_out_joint(
    exemplars: Exemplars, folds: Folds, settings: Settings, squares: np.ndarray
) -> np.ndarray:
    """Each tested exemplar's distance to each stage, under a path or states."""
    rows = []
    for tested, kept in folds:
        stages = stage_slices(exemplars.codes[kept], len(exemplars.classes))
        means = means_of(settings, stages, lambda stage, k=kept: squares[k[stage]][:, k[stage]])
        rows.append(np.sqrt(means(squares[tested][:, kept])))
    return np.concatenate(rows)


def _left_out_views(exemplars: Exemplars, folds: Folds, settings: Settings) -> np.ndarray:
    """Each tested exemplar's distance to each stage, under views."""
    similarities, rows = view_rule_of(settings, exemplars).similarities, []
    for tested, kept in folds:
        codes, among_kept = exemplars.codes[kept], similarities[kept][:, kept]
        regress = StageRegression(among_kept, codes, len(exemplars.classes), settings["unbiased"])
        typical = typical_similarity(among_kept, codes, np.arange(len(kept)))
        rows.append(regress(similarities[tested][:, kept] - typical))
    return np.concatenate(rows)


def _median(samples: np.ndarray, space: Space) -> float:
    points = samples.reshape(len(samples) * space.length, -1)
    points = points if space.embedding == "states" else samples
    rows = np.random.default_rng(0).permutation(len(points))[:_MEDIAN_SAMPLES]
    return median_distance(points[rows])


def _usable_folds(exemplars: Exemplars) -> Folds:
    """Whole participants are left out, unless that loses some stage's test."""
    codes, stages = exemplars.codes, np.unique(exemplars.codes)
    for unit in None, EACH_TRAJECTORY:
        fold_of, folds = exemplars.folds(unit, _MOST_FOLDS)[1], []
        for fold in np.unique(fold_of):
            kept = np.flatnonzero(fold_of != fold)
            tested = np.flatnonzero((fold_of == fold) & np.isin(codes, codes[kept]))
            if len(tested):
                folds.append((tested, kept))
        if len({*itertools.chain(*(codes[tested] for tested, _ in folds))}) == len(stages):
            break
    return folds


def _brier_scores(distances: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each tested exemplar's, under the softmax of distances (exemplar, stage) that scores best."""
    gaps = distances - distances.min(axis=1, keepdims=True)
    gaps /= gaps[np.isfinite(gaps)].mean() or 1
    truth = np.eye(distances.shape[1])[codes]
    odds = np.exp(-np.multiply.outer(_SHARPNESS, gaps))
    losses = ((odds / odds.sum(axis=2, keepdims=True) - truth) ** 2).sum(axis=2)
    return losses[losses.mean(axis=1).argmin()]
