"""Random shapes, and the way back to 8 bits."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from wsimap.units import Pixels

type Floats = NDArray[np.float32]  # an image, of one channel or three


def relief(side: int, rng: Generator, *waves: tuple[int, float]) -> Floats:
    """Smooth noise: the sum of some waves, each given as its count along a side and its height."""
    total = np.zeros((side, side), np.float32)
    for count, height in waves:
        coarse = np.float32(height) * rng.standard_normal((count, count), np.float32)
        total += cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
    return total


def region(side: int, share: float, rng: Generator, lobes: int, softness: float = 0.8) -> Floats:
    """1 on a ragged part of a tile, and 0 on the rest."""
    heights = relief(side, rng, (lobes, 1), (12, rng.uniform(0, 0.3)), (40, rng.uniform(0, 0.15)))
    return blurred((heights <= quantile(heights, share)).astype(np.float32), softness)


def quantile(image: Floats, share: float) -> np.float32:
    """Of a sample of its pixels, which is close enough and far faster."""
    values = np.sort(image[1::3, 1::3], axis=None)
    return np.float32(values[round(share * (len(values) - 1))])


def blurred(image: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


def mixed(image: Floats, matrix: NDArray[np.floating]) -> Floats:
    """Each pixel's channels times the matrix. A column more is added as it is."""
    return np.asarray(cv2.transform(image, matrix), np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def to_pixels(image: NDArray[np.floating]) -> Pixels:
    return np.asarray(cv2.convertScaleAbs(np.maximum(image, 0)), np.uint8)
