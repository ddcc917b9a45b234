"""Calibrate and score a new model on the tiles that were kept from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wsimap.model.folder import ModelFolder
from wsimap.model.fusion import Prediction
from wsimap.model.model import Model
from wsimap.model.onnx_runtime import OnnxRuntime
from wsimap_training.calibrate import calibrate_apart, fit_calibration
from wsimap_training.data.tiles import LabelledTiles
from wsimap_training.evaluation.run import predict
from wsimap_training.evaluation.scores import Evaluation, score
from wsimap_training.hold_out import Split

NOT_CALIBRATED = "Its probabilities are not calibrated: that takes whole slides."
CALIBRATED_APART = "Calibrated on the left-out slides, and each was scored with a calibration made without it."


def validate(
    folder: ModelFolder, tested: Sequence[ModelFolder], tiles: LabelledTiles, split: Split, start: ModelFolder | None
) -> tuple[ModelFolder, Evaluation]:
    """`tested` has a model for each fold, which never saw it. Returns the folder with its calibration."""
    folds = [np.flatnonzero(split.folds == number) for number in split.numbers]
    prediction = Prediction.joined(
        predict(_on_cpu(each), tiles.subset(fold)) for each, fold in zip(tested, folds, strict=True)
    )
    held = np.concatenate(folds)
    labels, notes = tiles.labels[held], [split.method, NOT_CALIBRATED if split.groups is None else CALIBRATED_APART]
    if split.groups is not None:
        calibration = fit_calibration(prediction, labels, split.groups[held], np.ones(len(held), bool))
        folder = replace(folder, card=folder.card.model_copy(update={"calibration": calibration}))
        prediction = calibrate_apart(prediction, labels, split.groups[held])
    if start:
        notes.append(f"It started from {start.card.name}, so any tiles that trained that would score too high.")
    return folder, score(_on_cpu(folder), prediction, labels, prediction.labels == labels, notes)


def _on_cpu(folder: ModelFolder) -> Model:
    """The saved graphs, which are what `classify` runs there."""
    return Model(folder, OnnxRuntime(folder))
