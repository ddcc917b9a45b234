"""Map seeded corruptions of small slides, in a process of its own, under caps on memory and time.

python tests/corrupt.py FOLDER COUNT [FIRST_SEED]
"""

import faulthandler
import logging
import resource
import shutil
import sys
from pathlib import Path

import numpy as np
import openslide
import tifffile
import zarr
from PIL import Image

import wsimap
from made import QUICK_MODEL, paved, write_ome, write_svs, write_tiff
from made_formats import VENDORS
from wsimap.tissuemap.tissue_map import State

MOST_BYTES, MOST_SECONDS = 2 * 10**9, 60
LAYOUT = ["TS..", "LS..", "SS.."]
IS_GLASS = np.array([[letter == "." for letter in row] for row in LAYOUT])


def write_picture(folder, pixels, name):
    Image.fromarray(pixels).save(folder / name)
    return folder / name


WRITERS = [
    lambda folder, pixels: write_svs(folder / "a.svs", pixels),
    lambda folder, pixels: write_svs(folder / "a.svs", pixels, downsamples=()),
    lambda folder, pixels: write_ome(folder / "a.ome.tif", pixels),
    lambda folder, pixels: write_tiff(folder / "a.tif", pixels, compression="zlib"),
    lambda folder, pixels: write_tiff(folder / "a.tif", pixels, compression="jpeg2000"),
    lambda folder, pixels: write_tiff(folder / "a.tif", pixels, compression="lzw", tile=None, rowsperstrip=64),
    lambda folder, pixels: write_picture(folder, pixels, "a.png"),
    lambda folder, pixels: write_picture(folder, pixels, "a.jpg"),
    *VENDORS.values(),
]


def corrupt(file, rng):
    """Half of the harm is aimed at a file's two ends, where its directories are."""
    data = bytearray(file.read_bytes())
    for _ in range(rng.integers(1, 4)):
        at = int(rng.choice([rng.integers(len(data)), rng.integers(-400, 700) % len(data)]))
        length = int(rng.choice([1, 4, 300, 20_000]))
        data[at : at + length] = rng.choice([bytes, lambda n: b"\xff" * n, rng.bytes])(len(data[at : at + length]))
    file.write_bytes(data[: rng.integers(len(data))] if rng.random() < 0.1 else data)


def decodes(path, tissue_map, row, column):
    """By the library alone."""
    left, top = 150 * column, 150 * row
    try:
        if tissue_map.header.made_by.reader == "OpenSlide":
            with openslide.OpenSlide(path) as slide:
                x, y = (int(slide.properties.get(f"openslide.bounds-{axis}", 0)) for axis in "xy")
                slide.read_region((x + left, y + top), 0, (150, 150))
        elif tissue_map.header.made_by.reader == "tifffile":
            with tifffile.TiffFile(path) as tiff:
                zarr.open(tiff.pages.first.aszarr(), mode="r")[top : top + 150, left : left + 150]
        else:
            Image.open(path).load()
    except Exception:
        return False
    return True


def outcome(path, output, model):
    try:
        tissue_map = wsimap.classify(path, output, model=model, mpp=0.495)
    except wsimap.WsimapError as error:
        refusal = str(error)
        assert refusal.startswith(str(path))
        return "refused"
    for (row, column), state in np.ndenumerate(tissue_map.states[:3, :4]):
        seen_as_glass_elsewhere = state == State.GLASS and IS_GLASS[row, column]
        if state != State.UNREADABLE and not seen_as_glass_elsewhere:
            assert decodes(path, tissue_map, row, column), (row, column)
    return "damaged" if tissue_map.unreadable_mm2 else "mapped"


def main(root, count, first=0):
    logging.disable()
    model, sound = wsimap.Model.load(QUICK_MODEL, "cpu"), []
    for number, write in enumerate(WRITERS):
        (folder := Path(root, f"sound-{number}")).mkdir(parents=True)
        sound.append(write(folder, paved(LAYOUT)))
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + MOST_BYTES,) * 2)
    for seed in range(int(first), int(first) + int(count)):
        rng, original = np.random.default_rng(seed), sound[seed % len(sound)]
        case = shutil.copytree(original.parent, Path(root, "case"))
        corrupt(rng.choice(sorted(file for file in case.rglob("*") if file.is_file())), rng)
        print(seed, original.name, end=" ", flush=True)
        faulthandler.dump_traceback_later(MOST_SECONDS, exit=True)
        print(outcome(case / original.name, case / "out", model))
        shutil.rmtree(case)


if __name__ == "__main__":
    main(*sys.argv[1:])
