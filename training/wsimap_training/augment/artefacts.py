"""Turn good tiles into what a model should call Unknown."""

from colorsys import hsv_to_rgb

import cv2
import numpy as np
from numpy.random import Generator

from wsimap.units import Pixels
from wsimap_training.augment.drawing import Floats, blurred, log_uniform, mixed, region, relief, to_pixels
from wsimap_training.augment.stain import Matrix, density_of, light, own_stains, restain

type Range = tuple[float, float]
type Colours = tuple[Range, Range, Range]  # hue in degrees, saturation and brightness

# No ink is orange or yellow, which leaves colours to test on.
BLACK_INK: Colours = (0, 360), (0, 0.3), (0.02, 0.55)
COLOURED_INK: Colours = (80, 372), (0.3, 0.98), (0.2, 0.98)
# Over tissue, a pale, pink or purple ink could as well be a lab's staining.
DEEP_BLACK_INK: Colours = (0, 360), (0, 0.3), (0.02, 0.25)
GREEN_OR_BLUE_INK: Colours = (90, 230), (0.55, 0.95), (0.3, 0.85)
DEEP_RED_INK: Colours = (345, 368), (0.88, 0.98), (0.6, 0.95)
# Trichromes, Alcian blue and the like.
NUCLEAR_DYE: Colours = (200, 370), (0.3, 0.8), (0.25, 0.6)
MATRIX_DYE: Colours = (40, 220), (0.4, 0.85), (0.5, 0.85)
# Optical densities in immunohistochemistry: the counterstain, DAB, and unstained tissue.
COUNTERSTAIN, DAB, UNSTAINED = np.array([[0.72, 0.62, 0.30], [0.27, 0.57, 0.78], [0.60, 0.57, 0.50]])


def spoil(tile: Pixels, rng: Generator, solid: bool) -> Pixels:
    density, draw = density_of(tile), rng.random()
    unmix = own_stains(density) if solid else None
    if unmix is None:  # blurred or stained otherwise, it would still look like itself
        tile = restain(tile, rng, solid=False)
        return _ink(tile, BLACK_INK if draw < 0.14 else COLOURED_INK, 0.15, rng) if draw < 0.65 else _rim(tile, rng)
    if draw < 0.4:
        nuclei, matrix = np.moveaxis(mixed(density, unmix).clip(0, 1.3), -1, 0)
        other_stain = _immunostain if draw < 0.32 else _special_stain
        return light(other_stain(nuclei ** np.float32(rng.uniform(1, 2)), matrix, rng), rng)
    tile = restain(tile, rng, solid=True)
    if draw < 0.65:
        return _defocus(tile, rng)
    if draw < 0.95:
        return _ink(
            tile, DEEP_BLACK_INK if draw < 0.72 else GREEN_OR_BLUE_INK if draw < 0.9 else DEEP_RED_INK, 0.4, rng
        )
    return _rim(tile, rng)


def _ink(tile: Pixels, colours: Colours, least_share: float, rng: Generator) -> Pixels:
    side, grain = len(tile), (int(rng.integers(6, 40)), 0.27 * rng.random() ** 2)
    thickness = np.exp(relief(side, rng, (3, rng.uniform(0, 0.25)), grain))
    if rng.random() < 0.5:
        thickness *= region(side, rng.uniform(least_share, 1), rng, int(rng.choice([2, 3, 3, 8])), rng.uniform(1, 6))
    return _shade(tile, thickness, _dye(colours, rng))


def _rim(tile: Pixels, rng: Generator) -> Pixels:
    """The dark, banded line around a bubble, or with a large radius, along a coverslip."""
    side, radius, angle = len(tile), log_uniform(rng, 25, 3000), rng.uniform(0, 2 * np.pi)
    centre = side * rng.uniform(0.2, 0.8, 2) + radius * np.array([np.cos(angle), np.sin(angle)])
    outward = np.hypot(*(np.indices((side, side)) - centre[:, None, None])) - radius
    outward += relief(side, rng, (8, rng.uniform(0, 1.5)))
    bands = [0, *rng.permutation([1, *rng.uniform(0.3, 1, 3)]), rng.uniform(0, 0.08)]
    darkness = np.interp(outward / log_uniform(rng, 4, 40), np.linspace(-1, 1, len(bands)), bands).astype(np.float32)
    return _shade(tile, blurred(darkness, rng.uniform(0.7, 3)), rng.uniform(0.6, 3) * rng.uniform(0.9, 1.1, 3))


def _defocus(tile: Pixels, rng: Generator) -> Pixels:
    sigma = log_uniform(rng, 2.8, 9)
    if rng.random() < 0.5:
        return to_pixels(blurred(tile.astype(np.float32), sigma))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, [2 * round(2 * sigma) + 1] * 2)
    return np.asarray(cv2.filter2D(tile, -1, disc / disc.sum()), np.uint8)


def _immunostain(nuclei: Floats, matrix: Floats, rng: Generator) -> Floats:
    """Brown in the nuclei, the cytoplasm or both, in all of the tile, some of it or none."""
    bound = (matrix, nuclei**2, matrix**2, (nuclei + matrix) / 2)[rng.integers(4)]
    if rng.random() < 0.6:
        lobes = int(rng.choice([2, 3, 5, 12]))
        bound = bound * region(len(bound), rng.uniform(0.15, 0.9), rng, lobes, rng.uniform(1, 3))
    strengths = [rng.uniform(0.4, 1.3), rng.uniform(0.8, 3) * (rng.random() < 0.8), rng.uniform(0, 0.3)]
    dyes = np.abs(np.column_stack([COUNTERSTAIN, DAB, UNSTAINED]) + rng.normal(0, 0.05, (3, 3)))
    return mixed(np.dstack([nuclei, bound, matrix]), dyes * strengths)


def _special_stain(nuclei: Floats, matrix: Floats, rng: Generator) -> Floats:
    return mixed(np.dstack([nuclei, matrix]), np.column_stack([_dye(NUCLEAR_DYE, rng), _dye(MATRIX_DYE, rng)]))


def _dye(colours: Colours, rng: Generator) -> Matrix:
    """The optical densities of one of these colours."""
    hue, saturation, brightness = (rng.uniform(*each) for each in colours)
    return np.asarray(-np.log(np.clip(hsv_to_rgb(hue / 360 % 1, saturation, brightness), 0.01, 1)))


def _shade(tile: Pixels, thickness: Floats, dye: Matrix) -> Pixels:
    return to_pixels(tile * np.exp(thickness[..., None] * -dye.astype(np.float32)))
