"""Which slide a tile is from, and which tiles are kept for validation."""

from pathlib import Path

import numpy as np
import pytest

import wsimap
from wsimap_training.data.data_set import DataSet
from wsimap_training.data.slide_names import slides_from_names, slides_from_table
from wsimap_training.data.tiles import LabelledTiles
from wsimap_training.hold_out import cross_folds, hold_out


def named(*names):
    return LabelledTiles(None, Path(), np.array(names, object), np.zeros(len(names), int))


@pytest.mark.parametrize(
    ("name", "slides"),
    [
        ("10009_CRC-Prim-HE-03_009.tif_Row_301_Col_151.tif", ["crc-prim-he-03"]),
        ("TCGA-AA-3524-01Z-00-DX1_x10_y20.png", ["tcga-aa-3524"]),
        ("Case 7 [d=4,x=10,y=20,w=150,h=150].png", ["case 7"]),
        ("Case 7 [w=150,h=150].png", ["case 7"]),
        ("Mu\u0308ller\xa07_x1_y1.png", ["müller 7"]),
        ("case_7_x300_y150.png", ["case_7"]),
        ("TUM-TCGA-DRDHERIF.tif", None),
        ("tile_12_7.png", None),
    ],
)
def test_slides_in_file_names(name, slides):
    assert slides_from_names(named(f"A/{name}")) == slides
    assert slides_from_names(named(f"A/{name}", "A/1.png")) is None


@pytest.mark.parametrize(
    "text",
    [
        "tile,slide\nA/1.png,s1\nB/1.png,s2\nB/2.png,s1\n",
        "\ufeffOur tiles;;\r\n\r\nSlide;Note;TILE\r\nS1;a, b;a\\1\r\n;;\r\ns2 ;;C:\\tiles\\B\\1.PNG\r\ns1;;2\r\n",
        '"tile"\t"slide"\n"A/1.png"\ts1\nB/1.png\ts2\n2.png\ts1\nother.png\ts3',
    ],
)
def test_slides_in_a_table(text, tmp_path):
    (table := tmp_path / "slides.csv").write_bytes(text.encode())
    assert slides_from_table(named("A/1.png", "B/1.png", "B/2.png"), table) == ["s1", "s2", "s1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,case\n1.png,s1", "no header"),
        ("tile,slide\n\n1.png", "no slide on line 3"),
        ("tile,slide\n2.png,s1", "no row for A/1.png"),
        ("tile,slide\n1.png,s1\n1.png,s2", "several slides"),
    ],
)
def test_an_unclear_table_is_refused(text, cause, tmp_path):
    (table := tmp_path / "slides.csv").write_text(text)
    with pytest.raises(wsimap.WsimapError, match=cause):
        slides_from_table(named("A/1.png"), table)


@pytest.mark.parametrize("seed", range(8))
def test_no_slide_is_on_both_sides_and_a_class_of_one_slide_stays(seed):
    rng = np.random.default_rng(seed)
    slides, labels = rng.integers(3 + seed, size=400), rng.integers(3, size=400)
    labels[(slides == 0) & (labels == 0)] = 3
    folds, _, method = hold_out(labels, slides.astype(str).tolist(), 0.2, seed)
    held = folds == 1
    assert method.startswith("Held out by slide")
    assert not set(slides[held]) & set(slides[~held])
    assert set(labels[~held]) == {0, 1, 2, 3}
    assert 0.1 < held.mean() < 0.45


@pytest.mark.parametrize("slides", [None, ["a"] * 30, ["a"] * 10 + ["b"] * 20])
def test_a_random_split_says_so(slides):
    labels = np.repeat([0, 1], [10, 20])
    folds, groups, method = hold_out(labels, slides, 0.2, 0)
    assert groups is None
    assert np.bincount(labels[folds == 1]).tolist() == [2, 4]
    assert "at random, so expect less on new slides" in method


def labelled(labels):
    return LabelledTiles(DataSet.built_in("kather2016"), Path(), np.array(labels), np.array(labels))


@pytest.mark.parametrize("seed", range(8))
def test_cross_validation_tests_every_slide_once_and_whole(seed):
    slides, labels = np.random.default_rng(seed).integers([3 + seed, 8], size=(400, 2)).T
    folds = cross_folds(labelled(labels), slides.astype(str).tolist(), seed).folds
    assert set(folds) == {1, 2, 3}
    assert len(set(zip(slides, folds, strict=True))) == 3 + seed


def test_kather_2016_has_its_fixed_folds():
    slides = [f"crc-prim-he-{slide:02}" for slide in range(1, 11)]
    assert cross_folds(labelled([0] * 10), slides, 0).folds.tolist() == [2, 3, 1, 2, 3, 0, 1, 2, 1, 3]


@pytest.mark.parametrize(("slides", "cause"), [(None, "--slides"), ("aabbbb", "3 slides"), ("abcccc", "all Stroma")])
def test_what_cannot_be_cross_validated_is_refused(slides, cause):
    with pytest.raises(wsimap.WsimapError, match=cause):
        cross_folds(labelled([0, 0, 0, 1, 1, 1]), slides and list(slides), 0)
