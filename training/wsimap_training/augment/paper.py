"""The paper's augmentation: a random crop, flips and a turn."""

import cv2
import numpy as np
from numpy.random import Generator

from wsimap.units import Pixels

FLIP_CHANCE = 0.2
MOST_DEGREES = 30
SMALLEST_CROP = 7 / 8  # of the side: the paper gives no size, and this is ImageNet's usual 224 of 256


def paper_augment(tile: Pixels, rng: Generator) -> Pixels:
    side = len(tile)
    crop = round(side * rng.uniform(SMALLEST_CROP, 1))
    tile = np.flip(tile, tuple(axis for axis in (0, 1) if rng.random() < FLIP_CHANCE))
    middle = (side - 1) / 2
    centre = middle + rng.uniform(-1, 1, 2) * (side - crop) / 2
    motion = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(-MOST_DEGREES, MOST_DEGREES), side / crop)
    motion[:, 2] = motion[:, 2] + middle - centre
    return np.asarray(cv2.warpAffine(tile.copy(), motion, (side, side), borderMode=cv2.BORDER_REFLECT), np.uint8)
