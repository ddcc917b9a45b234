"""From a recipe, and labelled tiles or annotated slides, to a model folder."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wsimap import DEFAULT_MODEL, __version__
from wsimap.errors import WsimapError
from wsimap.model.card import Fusion
from wsimap.model.device import Device, choose_device
from wsimap.model.folder import CARD_FILE, ModelFolder
from wsimap_training.build import build, describe
from wsimap_training.data.sources import open_sources
from wsimap_training.evaluation.report import write_evaluation
from wsimap_training.evaluation.scores import Evaluation
from wsimap_training.files import OWNER_FILE, claiming, write_json
from wsimap_training.fit import Trainer
from wsimap_training.hold_out import Split, cross_folds, hold_out
from wsimap_training.recipe import Recipe
from wsimap_training.starting import choose_start, sized_for
from wsimap_training.validation import validate

CHECKPOINTS, VALIDATION = "checkpoints", "validation"
MOST_HELD_SHARE = 0.5

log = logging.getLogger(__name__)


class Trained(NamedTuple):
    folder: ModelFolder
    validation: Evaluation | None


def train(
    recipe: Recipe,
    sources: Sequence[Path],
    output: Path,
    *,
    held_share: float = 0,
    cross_validate: bool = False,
    start_from: str | None = None,
    slide_table: Path | None = None,
    fusion: Fusion = "mean",
    mpp: float | None = None,
    device: Device = "auto",
) -> Trained:
    """An interrupted run goes on from its last epoch. The card is written last: without one, there is no model."""
    if not 0 <= held_share <= MOST_HELD_SHARE:
        raise WsimapError(f"--hold-out {held_share:g}", "is not a usable share", f"Give 0 to {MOST_HELD_SHARE}")
    chosen_device = choose_device(device)
    slide_tile = (choose_start(start_from, recipe) or ModelFolder.find(DEFAULT_MODEL)).card.tile
    with open_sources(sources, recipe.data, mpp, slide_table, slide_tile) as (tiles, slides):
        start, seed = choose_start(start_from, recipe, tiles.data), recipe.seed
        split = cross_folds(tiles, slides, seed) if cross_validate else hold_out(tiles.labels, slides, held_share, seed)
        training = tiles if cross_validate else tiles.subset(np.flatnonzero(split.folds == 0))
        trainer = Trainer(sized_for(recipe, tiles.data.tile_px), training, chosen_device, output / CHECKPOINTS, start)
        folder = ModelFolder(output, describe(trainer, output.resolve().name, fusion))
        split_mark = hashlib.sha256(split.folds).hexdigest()
        marks = [recipe.fingerprint(), tiles.check(), split_mark, start and start.checksum()]
        for member in trainer.recipe.members:
            trainer.try_member(member)
        with claiming(output, f"{__version__} {marks}"):
            origin = start.card.name if start else "the recipe's weights"
            log.info("Training on %s tiles, starting from %s. %s", f"{len(training):,}", origin, split.method)
            if not folder.card.classes_with("background"):
                log.warning("No class is Background, so glass that is not plainly blank may be mapped as tissue.")
            build(folder, trainer, "training")
            validation = None
            if split.folds.any():
                tested = (
                    [_without(fold, split, folder, trainer) for fold in split.numbers] if cross_validate else [folder]
                )
                folder, validation = validate(folder, tested, tiles, split, start)
                write_evaluation(output / VALIDATION, validation)
            write_json(output / CARD_FILE, folder.card)
            (output / OWNER_FILE).unlink()
            shutil.rmtree(trainer.checkpoints)
    return Trained(folder, validation)


def _without(fold: int, split: Split, folder: ModelFolder, trainer: Trainer) -> ModelFolder:
    """The same model, as it would be without that fold's tiles."""
    path, others = trainer.checkpoints / f"fold-{fold}", trainer.tiles.subset(np.flatnonzero(split.folds != fold))
    stand_in = replace(folder, path=path)
    build(stand_in, replace(trainer, tiles=others, checkpoints=path), f"fold {fold} of {len(split.numbers)}")
    return stand_in
