"""Make a model as sure of each class as it proves right on slides that it never saw."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from wsimap.model.card import Calibration
from wsimap.model.fusion import Prediction, calibrated
from wsimap.units import Mask
from wsimap_training.data.tiles import Indices

TEMPERATURES = (1 / 3, 3)
# On the squared offsets, shared out over the groups of slides: one slide's quirks should move little.
OFFSET_PENALTY = 0.06


def fit_calibration(prediction: Prediction, labels: Indices, groups: Indices, chosen: Mask) -> Calibration | None:
    """The one that makes the chosen tiles' labels likeliest."""
    chosen = chosen & ~prediction.unknown
    if not chosen.any():
        return None
    probabilities, labels = prediction.probabilities[chosen].astype(float), labels[chosen]
    count, classes = probabilities.shape
    doubt = 1 / (count + 2)  # Laplace's rule, so that a few tiles that are all right do not make it certain
    targets = (1 - doubt) * np.eye(classes)[labels] + doubt / classes
    counts = np.bincount(labels, minlength=classes)
    penalty = OFFSET_PENALTY / len(np.unique(groups[chosen]))

    def settled(values: NDArray[np.float64]) -> Calibration:
        return Calibration(temperature=values[0], offsets=tuple(values[1:]))

    def loss(values: NDArray[np.float64]) -> float:
        surprise = -(targets * np.log(calibrated(probabilities, settled(values)))).sum(axis=1)
        # Classes count evenly, as in training: how many tiles were cut of each says nothing of new slides.
        return float(np.average(surprise, weights=1 / counts[labels]) + penalty * np.square(values[1:]).sum())

    bounds = [TEMPERATURES, *((None, None) if tiles else (0, 0) for tiles in counts)]
    return settled(minimize(loss, np.r_[1.0, np.zeros(classes)], bounds=bounds).x.round(3))


def calibrate_apart(prediction: Prediction, labels: Indices, groups: Indices) -> Prediction:
    """Each group of slides with the calibration of the others, so that none is scored by its own."""
    probabilities = prediction.probabilities.copy()
    for group in np.unique(groups):
        own = groups == group
        probabilities[own] = calibrated(probabilities[own], fit_calibration(prediction, labels, groups, ~own))
    return Prediction(probabilities, prediction.unknown)
