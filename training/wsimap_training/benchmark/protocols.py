"""Which tiles each fold tests on. It trains on all the others."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from wsimap.errors import WsimapError
from wsimap_training.data.data_set import DataSet
from wsimap_training.data.download import download_kather2016
from wsimap_training.data.folders import find_subfolder, unpacked, unwrap
from wsimap_training.data.slide_names import KATHER_FOLDS
from wsimap_training.data.tiles import Indices, LabelledTiles

RANDOM_FOLDS = 5
WHOLE_SIZE = {"kather2016": 5_000, "crc-tp": 280_000}


@dataclass(frozen=True, eq=False)
class Protocol:
    description: str
    tiles: LabelledTiles
    test_folds: Indices  # for each tile, from 1; 0 if it is only trained on

    @property
    def folds(self) -> range:
        return range(1, int(self.test_folds.max()) + 1)

    def training(self, fold: int) -> Indices:
        return np.flatnonzero(self.test_folds != fold)

    def testing(self, fold: int) -> Indices:
        return np.flatnonzero(self.test_folds == fold)


@contextmanager
def open_protocol(data_set: str, source: Path | None, split: str, seed: int) -> Iterator[Protocol]:
    data = DataSet.built_in(data_set)
    if source is None and data_set == "crc-tp":
        way_out = "Ask its makers at warwick.ac.uk/fac/cross_fac/tia for a copy, and give the folder that holds Fold1"
        raise WsimapError("crc-tp", "is no longer offered for download", way_out)
    with unpacked(source or download_kather2016()) as folder:
        root = unwrap(folder)
        if data_set == "crc-tp":
            protocol = _given_split(data, root, "Fold2" if split == "slide" else "Fold1")
        else:
            tiles = LabelledTiles.find(data, root)
            protocol = _by_slide(tiles) if split == "slide" else _at_random(tiles, seed)
        yield protocol


def _at_random(tiles: LabelledTiles, seed: int) -> Protocol:
    counts = np.bincount(tiles.labels)
    if counts.min() < RANDOM_FOLDS:
        cause = f"has fewer tiles of {tiles.data.classes[counts.argmin()].name} than the {RANDOM_FOLDS} folds"
        raise WsimapError(tiles.root, cause, "Give the whole data set")
    test_folds = np.zeros(len(tiles), np.int64)
    splits = StratifiedKFold(RANDOM_FOLDS, shuffle=True, random_state=seed).split(tiles.labels, tiles.labels)
    for fold, (_, testing) in enumerate(splits, start=1):
        test_folds[testing] = fold
    return Protocol(f"{RANDOM_FOLDS} stratified random folds", tiles, test_folds)


def _by_slide(tiles: LabelledTiles) -> Protocol:
    test_folds = np.zeros(len(tiles), np.int64)
    for index, name in enumerate(tiles.names):
        if not (slide := re.search(r"CRC-Prim-HE-\d+", name, re.IGNORECASE)):
            raise WsimapError(tiles.root / name, "does not name its slide", "Keep the official names, or remove it")
        test_folds[index] = KATHER_FOLDS.get(slide[0].casefold(), 0)
    for fold in set(KATHER_FOLDS.values()) - {0}:
        if fold not in test_folds or len(set(tiles.labels[test_folds != fold])) < len(tiles.data.classes):
            cause = f"leaves fold {fold} no tiles to test on, or none of some class to train on"
            raise WsimapError(tiles.root, cause, "Give the whole data set")
    return Protocol("3 folds by slide", tiles, test_folds)


def _given_split(data: DataSet, root: Path, wanted: str) -> Protocol:
    """The description names the folder that was used, as which of them is by patient is unconfirmed."""
    folder = find_subfolder(root, wanted) or root
    training, testing = (find_subfolder(folder, part) for part in ("Training", "Testing"))
    other = re.fullmatch(r"fold\d", folder.name.casefold()) and folder.name.casefold() != wanted.casefold()
    if not (training and testing) or other:
        way_out = "Give the folder that holds it. Fold1 is for --split random, and Fold2 for --split slide"
        raise WsimapError(root, f"has no {wanted} with Training and Testing in it", way_out)
    tiles = LabelledTiles.find(data, folder, training, testing)
    tested = np.fromiter((name.startswith(f"{testing.name}/") for name in tiles.names), np.int64)
    return Protocol(f"the split given in {folder.resolve().name}", tiles, tested)
