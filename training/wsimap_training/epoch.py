"""What a network is shown in one pass over the tiles."""

import numpy as np
from numpy.random import Generator
from torch.utils.data import Dataset

from wsimap.units import Pixels, Scores
from wsimap_training.augment.artefacts import spoil
from wsimap_training.augment.paper import paper_augment
from wsimap_training.augment.scanner import rescan
from wsimap_training.augment.shape import join, leave_unscanned, reshape
from wsimap_training.augment.stain import restain
from wsimap_training.data.tiles import LabelledTiles
from wsimap_training.recipe import Recipe

type Example = tuple[Pixels, Scores]  # a tile, and the share of it that each class covers


class Epoch(Dataset[Example]):
    """As many augmented tiles as there are tiles, shuffled, and the same for the same seed."""

    def __init__(self, recipe: Recipe, tiles: LabelledTiles, seed: list[int], crop_px: int | None = None) -> None:
        self._tiles, self._seed, self._crop_px = tiles, [recipe.seed, *seed], crop_px or tiles.data.tile_px
        self._settings = recipe.augmentation
        self._artefact_share = recipe.augmentation.artefact_share * recipe.detects_unknown
        self._targets = np.eye(len(recipe.outputs_for(tiles.data)), dtype=np.float32)
        self._is_glass, self._is_solid = tiles.with_role("background"), ~tiles.with_role("background", "fat")
        self._glass, self._solid = np.flatnonzero(self._is_glass), np.flatnonzero(self._is_solid)
        rng = np.random.default_rng(self._seed)
        chosen = np.arange(len(tiles))
        if self._settings.even_classes:
            by_class = [rng.permutation(np.flatnonzero(tiles.labels == label)) for label in np.unique(tiles.labels)]
            chosen = np.concatenate([np.resize(own, len(tiles) // len(by_class)) for own in by_class])
        self._order = rng.permutation(chosen)

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, position: int) -> Example:
        index, settings = int(self._order[position]), self._settings
        rng = np.random.default_rng([*self._seed, position + 1])
        tile, target = self._read(index, rng)
        solid = bool(self._is_solid[index])
        if rng.random() < self._artefact_share:
            return rescan(spoil(tile, rng, solid), rng), self._targets[-1]
        draw = rng.random()
        at_edge = draw < settings.edge_share
        if solid and at_edge and self._glass.size:
            tile, target = _meet((tile, target), self._read(int(rng.choice(self._glass)), rng), 0.02, rng)
        elif solid and 1 - draw <= settings.border_share:
            tile, target = _meet((tile, target), self._read(int(rng.choice(self._solid)), rng), 0.5, rng)
        if settings.kind == "stain":
            tile = rescan(restain(tile, rng, solid), rng)
        return leave_unscanned(tile, rng) if at_edge and self._is_glass[index] else tile, target

    def _read(self, index: int, rng: Generator) -> Example:
        move = reshape if self._settings.kind == "stain" else paper_augment
        tile, side = move(self._tiles.read(index), rng), self._crop_px
        top, left = rng.integers(len(tile) - side + 1, size=2)
        return tile[top : top + side, left : left + side], self._targets[self._tiles.labels[index]]


def _meet(one: Example, other: Example, least_share: float, rng: Generator) -> Example:
    share = rng.uniform(least_share, 0.95)
    return join(one[0], other[0], share, rng), share * one[1] + (1 - share) * other[1]
