"""What the networks are shown."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.color import rgb2hsv

from made import paved
from wsimap_training.augment import artefacts, stain
from wsimap_training.augment.scanner import rescan
from wsimap_training.augment.shape import join, reshape

FLAT = {name: np.full((150, 150, 3), colour, np.uint8) for name, colour in {"black": 0, "white": 255}.items()}


@pytest.mark.parametrize("seed", range(5))
def test_joined_tiles_have_the_share_that_was_asked(seed):
    rng = np.random.default_rng(seed)
    share = rng.uniform(0.02, 0.95)
    assert 1 - join(FLAT["black"], FLAT["white"], share, rng).mean() / 255 == pytest.approx(share, abs=0.015)


def test_a_tiles_own_stains_are_found_whatever_their_strengths():
    amounts = np.random.default_rng(0).uniform(0.7, 1, (60, 60, 2)) * np.eye(2)[np.arange(60) // 30]
    for strengths in ([3, 1.2], [0.7, 2]):
        density = np.float32(amounts * strengths @ [stain.BLUE_HAEMATOXYLIN, stain.EOSIN])
        assert density @ stain.own_stains(density).T == pytest.approx(amounts, abs=0.03)
    assert stain.own_stains(stain.density_of(paved(["."]))) is None


@settings(max_examples=300)
@given(st.integers(0, 2**32), st.sampled_from([4, 9, 50]), st.sampled_from(["T", "F", ".", "black", "white"]))
def test_any_tile_stays_a_tile(seed, side, look):
    rng, tile = np.random.default_rng(seed), (FLAT[look] if look in FLAT else paved([look]))[:side, :side]
    with np.errstate(all="raise", under="ignore"):
        moved = reshape(tile, rng)
        for change in (stain.restain, artefacts.spoil):
            shown = rescan(change(moved, rng, solid=True), rng)
            assert (shown.shape, shown.dtype) == (tile.shape, np.uint8)


def test_orange_and_yellow_ink_are_kept_out_of_training():
    rng, inks = np.random.default_rng(0), [each for name, each in vars(artefacts).items() if name.endswith("_INK")]
    hue, saturation, _ = rgb2hsv(np.exp([-artefacts._dye(ink, rng) for ink in inks * 200])).T
    assert not ((hue > 15 / 360) & (hue < 75 / 360) & (saturation > 0.3)).any()
