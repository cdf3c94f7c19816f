"""Simulated people: their skill and self-confidence, and how each flies a given trial."""

import numpy as np

from hpckit.kernels.draws import child_keys, normals
from hpckit.quadrotor.learner_options import STAGES, Learners, Pilot

_TRAITS = [name for name in Pilot.model_fields if name != "variety"]
PILOT = np.dtype([*((name, "f8") for name in _TRAITS), ("assistance", "f8"), ("key", "u8")])
"""One flight's pilot, as the kernel takes it."""

_CLUMSINESS = np.isin(_TRAITS, ["delay", "wander", "thrust_noise", "roll_noise"])
_POLISH = 0.4
"""How much the logarithm of clumsiness falls from the start of a stage to its end."""


def deserved_confidence(scores: np.ndarray) -> np.ndarray:
    """The confidence that fits a score. The paper's median score gets about its median rating."""
    return 100 * np.minimum(scores / 1000, 1) ** 3


class Cohort:
    """Each learner's randomness comes from their key, so not from who else is simulated."""

    def __init__(self, model: Learners, keys: np.ndarray) -> None:
        self._model, self._keys, self._trial = model, keys, 0
        stages = [model.pilots[str(stage + 1)] for stage in range(STAGES)]
        self._typical = np.array([[getattr(pilot, name) for name in _TRAITS] for pilot in stages])
        self._variety = np.array([pilot.variety for pilot in stages])

        draws = normals(child_keys(keys, 0), 3 + len(_TRAITS))
        self._skill = np.minimum(model.initial_skill * np.exp(model.spread * draws[:, 0]), STAGES)
        self._rate = model.learning_rate * np.exp(model.spread * draws[:, 1])
        self._bias, self._style = model.confidence_bias * draws[:, 2], draws[:, 3:]
        self._confidence = np.clip(model.initial_confidence + self._bias, 0, 100)

    def _stream(self, purpose: int) -> np.ndarray:
        return child_keys(self._keys, 1 + 3 * self._trial + purpose)

    def pilots(self, assistance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the pilots of the next trial, and their true stages."""
        draws = normals(self._stream(0), 1 + len(_TRAITS))
        skill = np.clip(self._skill + self._model.form * draws[:, 0], 0, STAGES - 1e-9)
        stage = skill.astype(np.int64)
        logs = self._variety[stage, None] * (self._style + draws[:, 1:]) / np.sqrt(2)
        logs += _POLISH * np.outer(0.5 - (skill - stage), _CLUMSINESS)

        pilots = np.empty(len(stage), PILOT)
        for name, values in zip(_TRAITS, (self._typical[stage] * np.exp(logs)).T, strict=True):
            pilots[name] = values
        pilots["assistance"], pilots["key"] = assistance, self._stream(1)
        return pilots, stage + 1

    def learn(self, scores: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """Take in a trial's result, and return the self-confidence that each then reports."""
        model, deserved = self._model, deserved_confidence(scores)
        self._bias *= 1 - model.bias_correction * ~shared
        self._confidence += model.confidence_rate * (deserved + self._bias - self._confidence)
        self._confidence = np.clip(self._confidence, 0, 100)

        helped = np.interp(self._skill, [0, STAGES], [model.help_to_novices, model.help_to_experts])
        heeded = 1 - model.miscalibration_cost * np.abs(self._confidence - deserved) / 100
        gain = np.clip(self._rate * np.where(shared, helped, 1) * heeded, 0, 1)
        self._skill += gain * (STAGES - self._skill)

        noise = model.confidence_noise * normals(self._stream(2), 1)[:, 0]
        self._trial += 1
        return np.rint(np.clip(self._confidence + noise, 0, 100)).astype(np.int64)
