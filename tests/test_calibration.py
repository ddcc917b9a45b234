import numpy as np
import pytest
from scipy.special import softmax

from wsimap.model.card import Calibration
from wsimap.model.fusion import Prediction, fuse
from wsimap_training.calibrate import calibrate_apart, fit_calibration
from wsimap_training.evaluation.scores import calibration_error


def too_sure_by(factor, count=4000):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (count, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return Prediction(softmax(factor * logits, axis=1), np.zeros(count, bool)), labels


def fitted(prediction, labels, slides=3):
    return fit_calibration(prediction, labels, np.arange(len(labels)) % slides, labels >= 0)


@pytest.mark.parametrize("factor", [0.6, 1, 2])
def test_a_known_temperature_is_found(factor):
    prediction, labels = too_sure_by(factor)
    assert fitted(prediction, labels).temperature == pytest.approx(factor, rel=0.05)
    calibrated = calibrate_apart(prediction, labels, np.arange(len(labels)) % 3)
    assert calibration_error(calibrated.probabilities.max(axis=1), calibrated.labels == labels) < 0.03


def test_a_known_bias_is_undone_but_less_on_few_slides():
    (probabilities, unknown), labels = too_sure_by(1)
    bias = np.array([0.6, -0.6, 0, 0])
    biased = Prediction(softmax(np.log(probabilities) + bias, axis=1), unknown)
    assert fitted(biased, labels, slides=200).offsets == pytest.approx(-bias, abs=0.1)
    assert np.abs(fitted(biased, labels, slides=1).offsets).max() < 0.35


def test_a_class_that_no_left_out_slide_has_is_not_held_back():
    prediction, labels = too_sure_by(1)
    assert fit_calibration(prediction, labels, 0 * labels, labels != 2).offsets[2] == 0


def test_no_slide_is_calibrated_on_its_own_labels():
    (prediction, labels), slides = too_sure_by(2, 300), np.arange(300) % 3
    one, other = (calibrate_apart(prediction, each, slides) for each in (labels, np.where(slides, labels, 0)))
    assert np.isclose(one.probabilities, other.probabilities).all(axis=1)[slides == 0].all()
    assert not np.allclose(one.probabilities, other.probabilities)
    assert np.allclose(calibrate_apart(prediction, labels, 0 * slides).probabilities, prediction.probabilities)


def test_a_few_right_tiles_do_not_make_a_model_certain():
    prediction, labels = Prediction(np.tile([0.99, 0.01], (8, 1)), np.zeros(8, bool)), np.zeros(8, int)
    assert fitted(prediction, labels).temperature > 1


def test_the_cards_calibration_is_applied_to_the_mean_without_unknown(model):
    calibration = Calibration(temperature=2, offsets=(np.log(3), 0))
    card = model.card.model_copy(update={"classes": model.card.classes[:2], "calibration": calibration})
    members = np.log([[[0.9, 0.05, 0.05], [0.3, 0.3, 0.4]], [[0.72, 0.13, 0.15], [0.3, 0.1, 0.6]]])
    prediction = fuse(members, card)
    assert prediction.probabilities[0] == pytest.approx([0.9, 0.1])
    assert prediction.labels.tolist() == [0, 2]
