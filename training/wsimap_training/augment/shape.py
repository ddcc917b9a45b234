"""Vary how tissue lies in a tile."""

import cv2
import numpy as np
from numpy.random import Generator

from wsimap.units import Pixels
from wsimap_training.augment.drawing import log_uniform, region, relief

ZOOMS = (0.8, 1.5)  # cells swell and shrink with fixation, and Kather-2016's are small


def reshape(tile: Pixels, rng: Generator) -> Pixels:
    """Flip, turn, zoom, stretch and bend."""
    tile = np.ascontiguousarray(np.rot90(tile[:, :: rng.choice([1, -1])], int(rng.integers(4))))
    if rng.random() < 0.3:  # interpolation blurs, so some tiles keep their own pixels
        return tile
    side, zoom, stretch = len(tile), log_uniform(rng, *ZOOMS), log_uniform(rng, 0.86, 1.16)
    linear = cv2.getRotationMatrix2D((0, 0), rng.uniform(-45, 45), zoom)[:, :2] * [stretch, 1 / stretch]
    centre = side / 2 * (1 + rng.uniform(-1, 1, 2) * max(0, 1 - 1 / zoom))
    motion = np.column_stack([linear, side / 2 - linear @ centre])
    moved = cv2.warpAffine(tile, motion, (side, side), borderMode=cv2.BORDER_REFLECT)
    if rng.random() < 0.25:
        count = int(rng.integers(4, 12))
        wave = count, rng.uniform(0, side / 6) / count
        y, x = (axis + relief(side, rng, wave) for axis in np.indices((side, side), np.float32))
        moved = cv2.remap(moved, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(moved, np.uint8)


def join(tile: Pixels, other: Pixels, share: float, rng: Generator) -> Pixels:
    """That share of one tile, meeting another along a ragged border.

    Tile sets hold no borders, and the only class that they show as partly white is fat. A model that never saw
    a section's edge lines every section with it.
    """
    cover = region(len(tile), share, rng, lobes=int(rng.integers(2, 5)))
    return np.asarray(cv2.blendLinear(tile, other, cover, 1 - cover), np.uint8)


def leave_unscanned(glass: Pixels, rng: Generator) -> Pixels:
    """Glass at the border of the scanned area. Beyond it is pure white, and the step would pass for a membrane."""
    height, width = rng.integers(1, len(glass) * 3 // 2, 2)
    tile = glass.copy()
    tile[:height, :width] = 255
    return np.ascontiguousarray(np.rot90(tile, int(rng.integers(4))))
