"""Which tiles are kept from training, to validate the model on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, StratifiedGroupKFold

from wsimap.errors import WsimapError
from wsimap.units import Mask
from wsimap_training.data.slide_names import KATHER_FOLDS
from wsimap_training.data.tiles import Indices, LabelledTiles

FOLDS = 3
DRAWS = 200
MOST_OF_A_CLASS = 2 / 3
OPTIMISTIC = "Tiles were held out at random, so expect less on new slides."


class Split(NamedTuple):
    folds: Indices  # which fold tests each tile, from 1; 0 if none does
    groups: Indices | None  # of whole slides, to calibrate apart; None if slides are on both sides
    method: str  # as users are told it

    @property
    def numbers(self) -> range:
        return range(1, int(self.folds.max()) + 1)


def hold_out(labels: Indices, slides: Sequence[str] | None, share: float, seed: int) -> Split:
    """About that share of each class, as whole slides where that can be done."""
    if not share:
        return Split(np.zeros_like(labels), None, "Every tile is trained on, so nothing is validated or calibrated.")
    if slides is None:
        cause = "The tiles' slides are not known; --slides can name them."
    else:
        names, groups = np.unique(slides, return_inverse=True)
        if len(names) > 1 and (held := _whole_slides(labels, groups, share, seed)).any():
            return Split(held.astype(np.int64), groups, f"Held out by slide: {len(set(groups[held]))} of {len(names)}.")
        cause = "No slide can be spared without taking most of a class with it."
    folds, rng = np.zeros_like(labels), np.random.default_rng(seed)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        folds[rng.choice(own, max(1, round(share * len(own))), replace=False)] = 1
    return Split(folds, None, f"{cause} {OPTIMISTIC}")


def cross_folds(tiles: LabelledTiles, slides: Sequence[str] | None, seed: int) -> Split:
    """Folds of whole slides, as even over the classes as they can be."""
    if slides is None or len(set(slides)) < FOLDS:
        cause = f"needs tiles that are known to be from {FOLDS} slides or more"
        raise WsimapError("--cross-validate", cause, "Name their slides with --slides, or use --hold-out")
    if set(slides) == KATHER_FOLDS.keys():
        folds = np.array([KATHER_FOLDS[slide] for slide in slides])
    else:
        folds, splitter = np.zeros_like(tiles.labels), StratifiedGroupKFold(FOLDS, shuffle=True, random_state=seed)
        for number, (_, testing) in enumerate(splitter.split(folds, tiles.labels, slides), start=1):
            folds[testing] = number
    for label, each in enumerate(tiles.data.classes):
        if len(own := set(folds[tiles.labels == label])) == 1 and 0 not in own:
            cause = f"finds all {each.name} tiles in one fold, whose model could not learn them"
            raise WsimapError("--cross-validate", cause, "Add some from other slides, or use --hold-out")
    folds = np.unique([0, *folds], return_inverse=True)[1][1:]  # the splitter may leave a fold empty
    return Split(folds, folds, f"Cross-validated by slide in {folds.max()} folds, by models that each left one out.")


def _whole_slides(labels: Indices, groups: Indices, share: float, seed: int) -> Mask:
    """Of many draws, the most even over the classes. It is chosen on counts alone, before any score exists."""
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    slides = np.arange(len(counts))
    drawn = [
        held for _, held in GroupShuffleSplit(DRAWS, test_size=share, random_state=seed).split(slides, groups=slides)
    ]
    shares = np.array([counts[held].sum(axis=0) for held in drawn]) / counts.sum(axis=0)
    usable = shares.max(axis=1) <= MOST_OF_A_CLASS
    unevenness = np.where(usable, (np.abs(shares - share) + (shares == 0)).sum(axis=1), np.inf)
    return np.isin(groups, drawn[unevenness.argmin()] if usable.any() else [])
