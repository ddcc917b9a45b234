"""What a folder of class folders holds, where no config says."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from wsimap.errors import WsimapError, refusing
from wsimap.model.folder import CARD_FILE
from wsimap.slide.scale import USUAL_MPP, is_plausible
from wsimap_training.data.classes import describe_classes
from wsimap_training.data.data_set import DataSet
from wsimap_training.data.folders import subfolders
from wsimap_training.data.tiles import images_in, opened
from wsimap_training.files import OWNER_FILE

SIZED_TILES = 9  # of each class; a few may have been cut short at a slide's edge


def class_folders(root: Path) -> list[Path]:
    def is_ours(folder: Path) -> bool:  # as after a run from inside the root
        return folder.name.startswith("wsimap-") or any((folder / name).exists() for name in (OWNER_FILE, CARD_FILE))

    if not (folders := [each for each in subfolders(root) if not is_ours(each)]):
        raise WsimapError(root, "holds no folders", "Give the folder that has a folder of tiles for each class")
    return folders


def recognise(folders: Sequence[Path]) -> DataSet | None:
    """The built-in data set that has these class folders and no others."""
    names = [each.name.casefold() for each in folders]
    known = DataSet.all_built_in()
    return next((data for data in known if data.shares_folders_with(names) == len(data.classes) == len(names)), None)


def require_mpp(root: Path, mpp: float | None) -> float:
    if mpp is None or not is_plausible(mpp):
        raise WsimapError(root, "has no usable scale", f"Give its tiles' microns per pixel with --mpp: {USUAL_MPP}")
    return mpp


def describe_folders(root: Path, folders: Sequence[Path]) -> DataSet:
    """A class for each folder, under its name."""
    sizes: Counter[tuple[int, int]] = Counter()
    for folder in folders:
        if not (names := images_in(folder)):
            raise WsimapError(folder, "holds no tiles", "Put its class's tiles directly in it, or remove it")
        for name in names[:SIZED_TILES]:
            with opened(folder / name) as image:
                sizes[image.size] += 1
    ((width, height), _), *_ = sizes.most_common()
    if width != height:
        raise WsimapError(root, f"holds tiles of {width} x {height} px", "Cut them square")
    with refusing(root, "is not a usable set of tiles", "Rename that folder, or cut smaller tiles"):
        classes = describe_classes(dict.fromkeys(each.name for each in folders))
        return DataSet(name="this set", tile_px=width, classes=tuple(classes))
