"""Vary what a scanner adds: colour, flare, contrast, focus or sharpening, noise and JPEG loss."""

import cv2
import numpy as np
from numpy.random import Generator

from wsimap.units import Pixels
from wsimap_training.augment.drawing import Floats, blurred, log_uniform, mixed, to_pixels
from wsimap_training.augment.stain import GLASS


def rescan(tile: Pixels, rng: Generator) -> Pixels:
    image = tile.astype(np.float32)
    if rng.random() < 0.4:
        saturation, flare = log_uniform(rng, 0.55, 1.4), rng.uniform(0, 0.2)
        colours = saturation * np.eye(3) + (1 - saturation) / 3
        image = mixed(image, np.column_stack([(1 - flare) * colours, np.full(3, flare * GLASS)]))
    if rng.random() < 0.5:
        image = _stretch(image, image[::4, ::4].mean(), rng.uniform(0.8, 1.25))
    if rng.random() < 0.3:
        around = np.asarray(cv2.blur(image, [int(rng.integers(5, 21))] * 2), np.float32)
        image = _stretch(image, around, log_uniform(rng, 0.67, 1.8))
    if rng.random() < 0.5:
        soft = blurred(image, rng.uniform(0.4, 1.3))
        image = soft if rng.random() < 0.6 else _stretch(image, soft, rng.uniform(1.3, 2.5))
    if rng.random() < 0.2:
        image += np.float32(rng.uniform(0, 14)) * (rng.random(image.shape, np.float32) - 0.5)
    tile = to_pixels(image)
    if rng.random() < 0.4:
        _, jpeg = cv2.imencode(".jpg", tile[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 96))])
        tile = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB), np.uint8)
    return tile


def _stretch(image: Floats, base: Floats | np.float32, factor: float) -> Floats:
    return np.asarray(base + np.float32(factor) * (image - base))
