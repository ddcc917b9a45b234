"""Make one lab's tiles look like many labs' tiles."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from wsimap.units import Pixels

# Optical densities in R, G and B. The first two are typical of Kather-2016, by Macenko's method.
HAEMATOXYLIN = np.array([0.54, 0.74, 0.39])
EOSIN = np.array([0.15, 0.81, 0.56])
# The bluer haematoxylin and pinker eosin of other labs.
BLUE_HAEMATOXYLIN = np.array([0.70, 0.66, 0.27])
PINK_EOSIN = np.array([0.10, 0.98, 0.15])
GLASS = 243.0

_RESIDUAL = np.cross(HAEMATOXYLIN, EOSIN) / np.linalg.norm(np.cross(HAEMATOXYLIN, EOSIN))
_UNMIX = np.linalg.inv(np.stack([HAEMATOXYLIN, EOSIN, _RESIDUAL], axis=1))
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / GLASS)


def augment(tile: Pixels, rng: Generator) -> Pixels:
    tile = _turn_and_zoom(tile, rng)
    if rng.random() < 0.9:
        tile = _restain(tile, rng)
    return _rescan(tile, rng)


def cut_edge(tissue: Pixels, glass: Pixels, rng: Generator) -> tuple[Pixels, float]:
    """A tile from a section's ragged edge, and its share of tissue.

    Tile sets hold none, and the only class that they show as partly white is fat. A model that never saw an
    edge lines every section with it.
    """
    side = len(tissue)
    waves = ((int(rng.integers(2, 5)), 1.0), (12, rng.uniform(0, 0.3)), (40, rng.uniform(0, 0.15)))
    relief = sum(
        height * cv2.resize(rng.standard_normal((count, count)), (side, side), interpolation=cv2.INTER_CUBIC)
        for count, height in waves
    )
    share = rng.uniform(0.02, 0.95)
    cover = cv2.GaussianBlur(np.asarray(relief <= np.quantile(relief, share), np.float32), (0, 0), 0.8)[..., None]
    return _to_pixels(cover * tissue + (1 - cover) * glass), share


def leave_unscanned(glass: Pixels, rng: Generator) -> Pixels:
    """Glass at the border of the scanned area. Beyond it is pure white, and the step would pass for a membrane."""
    height, width = rng.integers(1, len(glass) * 3 // 2, 2)
    tile = glass.copy()
    tile[:height, :width] = 255
    return np.ascontiguousarray(np.rot90(tile, int(rng.integers(4))))


def _turn_and_zoom(tile: Pixels, rng: Generator) -> Pixels:
    tile = np.ascontiguousarray(np.rot90(tile[:, :: rng.choice([1, -1])], int(rng.integers(4))))
    if rng.random() < 0.3:  # interpolation blurs, so some tiles keep their own pixels
        return tile
    side = len(tile)
    motion = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(-45, 45), 1.25 ** rng.uniform(-1, 1))
    return _to_pixels(cv2.warpAffine(tile, motion, (side, side), borderMode=cv2.BORDER_REFLECT))


def _restain(tile: Pixels, rng: Generator) -> Pixels:
    """Unmix the two stains, and mix them again with other colours and strengths under another lamp."""
    stains = [_random_stain(HAEMATOXYLIN, BLUE_HAEMATOXYLIN, rng), _random_stain(EOSIN, PINK_EOSIN, rng), _RESIDUAL]
    strengths = np.exp(rng.uniform(np.log(0.4), np.log(1.3)) + rng.uniform(-0.3, 0.3, 3))
    density = cv2.transform(cv2.LUT(tile, _DENSITY), -(np.stack(stains, axis=1) * strengths) @ _UNMIX)
    lamp = GLASS * rng.uniform(0.86, 1.06) * rng.uniform(0.98, 1.02, 3)
    return _to_pixels(cv2.transform(cv2.exp(density), np.diag(lamp)) - 1)


def _random_stain(own: NDArray[np.float64], other: NDArray[np.float64], rng: Generator) -> NDArray[np.float64]:
    stain = np.abs(own + rng.uniform(-0.1, 1.1) * (other - own) + rng.normal(0, 0.05, 3))
    return np.asarray(stain / np.linalg.norm(stain))


def _rescan(tile: Pixels, rng: Generator) -> Pixels:
    """Vary what a scanner adds: contrast, focus or sharpening, noise and JPEG loss."""
    image: NDArray[Any] = tile.astype(np.float32)
    if rng.random() < 0.5:
        mean = image.mean()
        image = mean + rng.uniform(0.8, 1.25) * (image - mean)
    if rng.random() < 0.5:
        blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.3))
        image = blurred if rng.random() < 0.6 else image + rng.uniform(0.3, 1.5) * (image - blurred)
    if rng.random() < 0.2:
        image = image + rng.uniform(0, 4) * rng.standard_normal(image.shape, np.float32)
    tile = _to_pixels(image)
    if rng.random() < 0.4:
        _, jpeg = cv2.imencode(".jpg", tile[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 96))])
        tile = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB), np.uint8)
    return tile


def _to_pixels(image: NDArray[Any]) -> Pixels:
    return np.asarray(image.clip(0, 255).round(), np.uint8)
