import numpy as np
import pytest
from scipy.special import softmax

from wsimap.model.fusion import Prediction, fuse
from wsimap_training.calibrate import calibrate_apart, fit_temperature
from wsimap_training.evaluation.scores import calibration_error


def too_sure_by(factor, count=4000):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (count, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return Prediction(softmax(factor * logits, axis=1), np.zeros(count, bool)), labels


@pytest.mark.parametrize("factor", [0.6, 1, 2])
def test_a_known_temperature_is_found(factor):
    prediction, labels = too_sure_by(factor)
    assert fit_temperature(prediction, labels, labels >= 0) == pytest.approx(factor, rel=0.05)
    calibrated = calibrate_apart(prediction, labels, np.arange(len(labels)) % 3)
    assert calibration_error(calibrated.probabilities.max(axis=1), calibrated.labels == labels) < 0.03
    assert np.array_equal(calibrated.labels, prediction.labels)


def test_no_slide_is_calibrated_on_its_own_labels():
    (prediction, labels), slides = too_sure_by(2, 300), np.arange(300) % 3
    one, other = (calibrate_apart(prediction, each, slides) for each in (labels, np.where(slides, labels, 0)))
    assert np.isclose(one.probabilities, other.probabilities).all(axis=1)[slides == 0].all()
    assert not np.allclose(one.probabilities, other.probabilities)
    assert np.allclose(calibrate_apart(prediction, labels, 0 * slides).probabilities, prediction.probabilities)


def test_a_few_right_tiles_do_not_make_a_model_certain():
    prediction, labels = Prediction(np.tile([0.99, 0.01], (8, 1)), np.zeros(8, bool)), np.zeros(8, int)
    assert fit_temperature(prediction, labels, labels == 0) > 1


def test_the_cards_temperature_is_applied_to_the_mean_without_unknown(model):
    card = model.card.model_copy(update={"classes": model.card.classes[:2], "temperature": 2})
    members = np.log([[[0.9, 0.05, 0.05], [0.3, 0.3, 0.4]], [[0.72, 0.13, 0.15], [0.3, 0.1, 0.6]]])
    prediction = fuse(members, card)
    assert prediction.probabilities[0] == pytest.approx([0.75, 0.25])
    assert prediction.labels.tolist() == [0, 2]
