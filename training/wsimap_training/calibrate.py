"""Make a model as sure as it proves right on slides that it never saw."""

import numpy as np
from scipy.optimize import minimize_scalar

from wsimap.model.fusion import Prediction, temper
from wsimap.units import Mask
from wsimap_training.data.tiles import Indices

TEMPERATURES = (1 / 3, 3)


def fit_temperature(prediction: Prediction, labels: Indices, chosen: Mask) -> float:
    """The one that makes the chosen tiles' labels likeliest, or 1 without any."""
    chosen = chosen & ~prediction.unknown
    if not chosen.any():
        return 1.0
    probabilities = prediction.probabilities[chosen].astype(float)
    count, classes = probabilities.shape
    doubt = 1 / (count + 2)  # Laplace's rule, so that a few tiles that are all right do not make it certain
    targets = (1 - doubt) * np.eye(classes)[labels[chosen]] + doubt / classes

    def loss(temperature: float) -> float:
        return float(-(targets * np.log(temper(probabilities, temperature))).sum())

    return round(float(minimize_scalar(loss, bounds=TEMPERATURES, method="bounded").x), 3)


def calibrate_apart(prediction: Prediction, labels: Indices, groups: Indices) -> Prediction:
    """Each group of slides with the temperature of the others, so that none is scored by its own calibration."""
    probabilities = prediction.probabilities.copy()
    for group in np.unique(groups):
        own = groups == group
        probabilities[own] = temper(probabilities[own], fit_temperature(prediction, labels, ~own))
    return Prediction(probabilities, prediction.unknown)
