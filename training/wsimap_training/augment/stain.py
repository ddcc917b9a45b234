"""Make one lab's staining look like many labs'. All of it works on optical densities."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from wsimap.units import Pixels
from wsimap_training.augment.drawing import Floats, blurred, log_uniform, mixed, quantile, relief, to_pixels

type Matrix = NDArray[np.float64]

# In R, G and B. The first two are typical of Kather-2016, by Macenko's method.
HAEMATOXYLIN = np.array([0.54, 0.74, 0.39])
EOSIN = np.array([0.15, 0.81, 0.56])
# The bluer haematoxylin and pinker eosin of other labs.
BLUE_HAEMATOXYLIN = np.array([0.70, 0.66, 0.27])
PINK_EOSIN = np.array([0.10, 0.98, 0.15])
USUAL_PEAKS = np.array([1.9, 1.1])  # the two stains' densities in a well-stained tile's darkest pixels
GLASS = 243.0

_RESIDUAL = np.cross(HAEMATOXYLIN, EOSIN) / np.linalg.norm(np.cross(HAEMATOXYLIN, EOSIN))
_UNMIX = np.linalg.inv(np.stack([HAEMATOXYLIN, EOSIN, _RESIDUAL], axis=1))
_DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / GLASS)
_GREY = np.full((1, 3), 1 / 3)


def restain(tile: Pixels, rng: Generator, solid: bool) -> Pixels:
    """Unmix the two stains, and mix them again with other colours and strengths under another lamp."""
    if rng.random() < 0.1:
        return tile
    density = density_of(tile)
    stains = np.column_stack([_between(HAEMATOXYLIN, BLUE_HAEMATOXYLIN, rng), _between(EOSIN, PINK_EOSIN, rng)])
    balance = np.exp(rng.uniform(-0.3, 0.3, 3))
    if solid and rng.random() < 0.5 and (unmix := own_stains(density)) is not None:
        # Whatever the tile's own strengths were, or the networks learn that tumour is what is dark.
        density = mixed(density, stains * USUAL_PEAKS * balance[:2] * log_uniform(rng, 0.6, 1.4) @ unmix)
    else:
        density = mixed(density, np.column_stack([stains, _RESIDUAL]) * balance * log_uniform(rng, 0.4, 1.3) @ _UNMIX)
    if solid and rng.random() < 0.5:
        density = _differentiate(density, rng)
    if solid and rng.random() < 0.12:
        density = _open_gaps(density, rng)
    return light(density, rng)


def density_of(tile: Pixels) -> Floats:
    return np.asarray(cv2.LUT(tile, _DENSITY), np.float32)


def light(density: Floats, rng: Generator) -> Pixels:
    lamp = GLASS * rng.uniform(0.86, 1.06) * rng.uniform(0.98, 1.02, 3)
    return to_pixels(mixed(np.exp(-density), np.diag(lamp)))


def own_stains(density: Floats) -> Matrix | None:
    """What unmixes this tile's bluer and redder stain, by Macenko's method, each to 1 at its peak.

    None for a tile with too little stain to tell.
    """
    step = max(1, len(density) // 30)
    sample = density[::step, ::step].reshape(-1, 3).astype(float)
    stained = sample[sample.min(axis=1) > 0.1]
    if len(stained) < len(sample) / 9:
        return None
    _, across, along = np.linalg.eigh(stained.T @ stained).eigenvectors.T
    along, across = along * np.sign(along.sum()), across * np.copysign(1, across[0])
    angles, tail = np.sort(np.arctan2(stained @ across, stained @ along)), len(stained) // 50 + 1
    reddest, bluest = angles[tail - 1], angles[-tail]
    ends = (bluest + reddest) / 2 + np.array([0.5, -0.5]) * max(bluest - reddest, 0.15)  # closer would unmix noise
    unmix = np.linalg.pinv(np.outer(along, np.cos(ends)) + np.outer(across, np.sin(ends)))
    return np.asarray(unmix / np.sort(unmix @ stained.T)[:, [-tail]].clip(min=0.05))


def _between(own: Matrix, other: Matrix, rng: Generator) -> Matrix:
    stain = np.abs(own + rng.uniform(-0.1, 1.1) * (other - own) + rng.normal(0, 0.05, 3))
    return np.asarray(stain / np.linalg.norm(stain))


def _differentiate(density: Floats, rng: Generator) -> Floats:
    """Wash out what is pale, or fill it in, and leave the nuclei."""
    grey = mixed(density, _GREY).clip(min=0.02)
    kept = (grey / quantile(grey, 0.9)) ** np.float32(rng.uniform(-0.35, 1.3))
    return np.asarray(density * np.minimum(kept, 1.5)[..., None])


def _open_gaps(density: Floats, rng: Generator) -> Floats:
    """Tissue that shrank parts where it is thinnest."""
    grey = blurred(mixed(density, _GREY), 1)
    firmness = grey / (grey.std() + 1e-3) + relief(len(grey), rng, (6, 0.6))
    kept = 0.5 + 2 * (firmness - quantile(firmness, rng.uniform(0.03, 0.4)))
    return np.asarray(density * kept.clip(0.05, 1)[..., None])
