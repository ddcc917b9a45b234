"""How often a model says Unknown, on good tiles and on the same tiles spoilt.

    python benchmarks/unknown.py TILES_DIR [MODEL]

TILES_DIR holds folders of sharp H&E tiles at the model's scale, which it was not trained on. They are spoilt
here by other code than in training, and no ink in training is orange or yellow.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from skimage.data import immunohistochemistry

import wsimap
from wsimap.units import Pixels

INKS = {
    "green": (20, 110, 70),
    "blue": (25, 55, 150),
    "black": (25, 25, 30),
    "red": (205, 25, 60),
    "orange": (240, 130, 20),
    "yellow": (240, 220, 40),
}
GLASS = 242
NOT_TISSUE = ("back", "background", "08_empty")


def trials(tiles: Pixels) -> dict[str, Pixels]:
    side, ihc = tiles.shape[1], immunohistochemistry()  # type: ignore[no-untyped-call]
    corners = np.linspace(0, len(ihc) - side, 6).astype(int)
    glass = np.random.default_rng(0).normal(GLASS, 2, (20, side, side, 3))
    found = {
        "sharp H&E": tiles,
        "IHC": np.stack([ihc[y : y + side, x : x + side] for y in corners for x in corners]),
    }
    for sigma in (1, 2, 3, 6):
        blur = ImageFilter.GaussianBlur(sigma)
        found[f"blur of {sigma} px"] = np.stack([np.asarray(Image.fromarray(tile).filter(blur)) for tile in tiles])
    for name, ink in INKS.items():
        for ground, under in (("glass", glass), ("tissue", tiles)):
            found[f"{name} ink on {ground}"] = (under / GLASS * ink).clip(0, 255).astype(np.uint8)
    return found


def read_centres(folder: Path, side: int) -> Pixels:
    files = [file for file in sorted(folder.glob("*/*.*")) if file.parent.name.lower() not in NOT_TISSUE]
    images = (Image.open(file).convert("RGB") for file in files)
    return np.stack([np.asarray(ImageOps.crop(each, (each.width - side) // 2))[:side, :side] for each in images])


def main(folder: str, name: str = wsimap.DEFAULT_MODEL) -> None:
    model = wsimap.Model.load(name, "cpu")
    print(f"{'':24}Tiles  Unknown  Background  Tumor")
    for trial, tiles in trials(read_centres(Path(folder), model.card.tile.px)).items():
        prediction = model.predict(tiles)
        glass, tumor = (np.isin(prediction.labels, model.card.classes_with(role)) for role in ("background", "tumor"))
        print(f"{trial:24}{len(tiles):5}{prediction.unknown.mean():9.1%}{glass.mean():12.1%}{tumor.mean():7.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
