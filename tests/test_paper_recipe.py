"""The paper's full-size recipe. It starts from random weights here, so that no test downloads."""

import numpy as np
import pytest
import torch
import torchvision
from torch.optim.optimizer import register_optimizer_step_pre_hook

from made import GPUS, ROOT
from made_tiles import write_kather
from wsimap.model.network import Network
from wsimap_training.augment.paper import paper_augment
from wsimap_training.data.data_set import DataSet
from wsimap_training.data.tiles import LabelledTiles
from wsimap_training.fit import Trainer
from wsimap_training.optimise import focal_loss
from wsimap_training.recipe import read_recipe

PAPER = read_recipe(ROOT / "sample_configs/paper.toml")


@pytest.mark.parametrize("device", ["cpu", *GPUS])
@pytest.mark.parametrize("member", PAPER.members, ids=lambda member: member.name)
def test_each_network_trains_for_a_few_steps(member, device, tmp_path, monkeypatch):
    tiles = LabelledTiles.find(DataSet.built_in("kather2016"), write_kather(tmp_path)).subset(np.array([0, 10]))
    recipe = PAPER.model_copy(update={"schedule": PAPER.schedule.model_copy(update={"epochs": 3, "decay_every": 2})})
    monkeypatch.setattr(torch, "save", lambda state, path: path.touch())  # half a gigabyte an epoch
    rates, first_kernels = [], []

    def watch(optimiser, *_):
        rates.append(optimiser.param_groups[0]["lr"])
        first_kernels.append(optimiser.param_groups[0]["params"][0].detach().clone())

    with register_optimizer_step_pre_hook(watch):
        Trainer(recipe, tiles, device, tmp_path).fit(member.model_copy(update={"pretrained_tag": None}), lambda _: None)
    assert rates == pytest.approx([1e-5, 1e-5, 1e-6])
    assert not torch.equal(first_kernels[0], first_kernels[-1])


@pytest.mark.parametrize("member", PAPER.members, ids=lambda member: member.name)
@torch.no_grad()
def test_each_network_is_torchvisions(member):
    options = {"aux_logits": False, "init_weights": False} if member.name == "inception-v3" else {}
    theirs = torchvision.models.get_model(member.architecture, **options).eval()
    setattr(theirs, "classifier" if member.name == "densenet161" else "fc", torch.nn.Identity())
    ours = Network(member, 150, 8).eval()
    ours.trunk.load_state_dict(theirs.state_dict())
    side, mean, std = member.preprocessing.model_dump().values()
    tile = torch.randint(256, (1, 150, 150, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    resized = torchvision.transforms.functional.resize(tile.permute(0, 3, 1, 2) / 255, side)
    expected = theirs(torchvision.transforms.functional.normalize(resized, mean, std))
    assert (ours(tile)[1] - expected).abs().max() < 1e-3 * expected.abs().max()


def test_crc_tp_changes_only_the_batch_sizes():
    expected = PAPER.model_dump()
    expected["schedule"]["batch_size"] = expected["fusion_network"]["batch_size"] = 128
    assert read_recipe(ROOT / "sample_configs/paper-crc-tp.toml").model_dump() == expected


def test_focal_loss():
    logits, labels = torch.randn(9, 4, generator=torch.Generator().manual_seed(0)), torch.arange(9) % 4
    targets, right = torch.eye(4)[labels], logits.softmax(1)[range(9), labels]
    torch.testing.assert_close(focal_loss(logits, targets, 2), (-((1 - right) ** 2) * right.log()).mean())
    torch.testing.assert_close(focal_loss(logits, targets, 0), torch.nn.functional.cross_entropy(logits, labels))


def test_augmentation_flips_a_fifth_and_turns_up_to_30_degrees():
    y, x = np.mgrid[:150, :150].astype(np.uint8)
    rng, cross = np.random.default_rng(0), ([75, 75, 35, 115], [35, 115, 75, 75])
    left, right, top, bottom = np.stack([paper_augment(np.dstack([x, y, y]), rng)[cross] for _ in range(2000)], 1) * 1.0
    across, down = right - left, bottom - top
    assert [np.mean(across[:, 0] < 0), np.mean(down[:, 1] < 0)] == pytest.approx([0.2, 0.2], abs=0.03)
    assert np.degrees(np.abs(np.arctan(across[:, 1] / across[:, 0]))).max() == pytest.approx(30, abs=1.5)
