"""Small data sets of drawn tiles, in the real ones' layouts, and a recipe that learns them in seconds."""

import shutil

import numpy as np
from PIL import Image

from made import ROOT, texture

KATHER = ["01_TUMOR", "02_STROMA", "03_COMPLEX", "04_LYMPHO", "05_DEBRIS", "06_MUCOSA", "07_ADIPOSE", "08_EMPTY"]
CRC_TP = ["Tumor", "Stroma", "Complex Stroma", "Muscle", "Benign", "Inflammatory", "Debris"]
# A texture, and an order of its channels and axes, for each class.
LOOKS = [("T", 1), ("S", 1), ("T", -1), ("L", 1), ("S", -1), ("L", -1), ("F", 1), (".", 1)]

SMALL_RECIPE = """
[schedule]
epochs = 8
batch_size = 16
learning_rate = 1e-2
[augmentation]
kind = "paper"
edge_share = 0
border_share = 0
cropped_epochs = 2
[fusion_network]
epochs = 8
batch_size = 16
learning_rate = 3e-3
[texture_network]
epochs = 8
batch_size = 16
[[members]]
name = "own"
architecture = "own_network:ThreeLayers"
dropout = 0.1
preprocessing = { input_px = 30, mean = [0.5, 0.5, 0.5], std = [0.25, 0.25, 0.25] }
[[members]]
name = "cut"
architecture = "resnet10t"
last_stage = 1
preprocessing = { input_px = 32, mean = [0.5, 0.5, 0.5], std = [0.25, 0.25, 0.25] }
"""


def write_config(folder, text=SMALL_RECIPE):
    shutil.copy(ROOT / "sample_configs/own_network.py", folder)
    (folder / "small.toml").write_text(text, encoding="utf-8")
    return folder / "small.toml"


def drawn_tile(label, number):
    letter, order = LOOKS[label]
    top, left = np.random.default_rng([label, number]).integers(750, size=2)
    tile = texture(letter)[top : top + 150, left : left + 150]
    return Image.fromarray(tile if order == 1 else tile[..., ::-1].swapaxes(0, 1))


def write_kather(root):
    """One tile of each class from each of ten slides."""
    for label, folder in enumerate(KATHER):
        (root / folder).mkdir(parents=True)
        for slide in range(1, 11):
            drawn_tile(label, slide).save(root / folder / f"A{slide}_CRC-Prim-HE-{slide:02}_001.tif_Row_1_Col_1.tif")
    return root


def write_crc_tp(root, fold="Fold1"):
    """With uneven classes: class n has n + 1 test tiles."""
    for label, name in enumerate(CRC_TP):
        for part, numbers in (("Training", range(6)), ("Testing", range(6, 7 + label))):
            (root / fold / part / name).mkdir(parents=True)
            for number in numbers:
                drawn_tile(label, number).save(root / fold / part / name / f"{number}.png", compress_level=1)
    return root
