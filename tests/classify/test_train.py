import numpy as np
import pandas as pd
import pytest

import deepflash_ij
from benchmarks.classify import hippocampus
from deepflash_ij.core.classifier import ClassifierCard
from deepflash_ij.library.catalogue import load
from deepflash_ij.nets.cell_infer import keras_network
from deepflash_ij.nets.device import gpus
from deepflash_ij.nets.fit import Plan, Trainer, Validation
from deepflash_ij.pixels.cell_crops import stacked
from deepflash_ij.pixels.simulate_neurons import simulate_neurons


@pytest.fixture
def report(classifier):
    return classifier.with_name("types_report")


def test_the_type_shows_in_both_channels_together_and_in_neither_alone(report):
    scores = pd.read_csv(report / "scores.csv").set_index(["channels", "method"])
    auc = scores["roc_auc"]
    assert auc["A + B", "network"] > max(0.9, auc["A + B", "PCA-SVM"])
    assert max(auc["A", "network"], auc["B", "network"]) < 0.65
    assert scores["df"]["A + B", "network"] == 2
    assert scores["f1_pos"]["A + B", "majority"] == 0


def test_cfos_positive_pv_somata_of_held_out_mice(data, tmp_path):
    hippocampus(tmp_path / "pv", subsets="none")
    auc = pd.read_csv(tmp_path / "pv_report/scores.csv").set_index("method")["roc_auc"]
    assert auc["network"] >= max(0.93, auc["PCA-SVM"])


def test_each_cell_is_scored_once_with_its_animal_held_out(report, classifier):
    held_out = pd.read_csv(report / "held_out.csv")
    card = load(classifier, ClassifierCard).card
    assert len(held_out) == card.training.cells == sum(own.cells for own in card.classes)
    assert held_out.groupby("fold")["held_out_with"].nunique().tolist() == [1, 1, 1]


def test_the_report_has_every_part_and_keeps_names_as_text(report):
    page = (report / "report.html").read_text(encoding="utf-8")
    for part in ("Confusion matrix", "Histograms by class", "most mistaken", 'alt="Saliency"', 'alt="Layer 3"'):
        assert part in page
    assert "<neg>" not in page
    assert "&lt;neg&gt; $x$" in page
    assert "&lt;neg&gt; $x$" in (report / "figures/histograms.svg").read_text(encoding="utf-8")


def test_a_model_is_not_replaced_unasked(neurons, classifier, cli):
    classes = ["--class", f"a={neurons / 'pos'}", "--class", f"b={neurons / 'neg'}"]
    code, output = cli("classify", "train", neurons / "images", *classes, "--out", classifier)
    assert code == 1
    assert "--overwrite" in output


def test_three_classes_in_one_array_with_a_stated_prevalence(rng):
    field = simulate_neurons(rng, cells=120, shape=(512, 512))
    kind = np.append(-1, np.arange(field.labels.max()) % 3)[field.labels]
    image = field.planes[2] + np.where(kind > 0, 700 * kind**2, 0)
    classes = {name: field.labels * (kind == number) for number, name in enumerate(("dim", "2", "-ve"))}
    model = deepflash_ij.classify_train(image, classes, steps=120, folds=2, prevalence=["dim=0.8"])
    assert model.card.folds_by == "band"
    assert [own.prevalence for own in model.card.classes] == pytest.approx([0.8, 0.1, 0.1], abs=0.01)
    cells = deepflash_ij.classify_predict(image, field.labels, model=model).cells
    truth = np.array([*classes])[kind[cells["y_px"].astype(int), cells["x_px"].astype(int)]]
    assert np.mean(cells["class"] == truth) > 0.75
    assert cells["p_dim"].mean() > np.mean(truth == "dim")


def test_the_papers_preset_trains_and_padding_never_changes_a_result(neurons, cli, tmp_path, rng):
    classes = ["--class", f"pos={neurons / 'pos'}", "--class", f"neg={neurons / 'neg'}"]
    options = ["--preset", "paper", "--steps", 30, "--folds", 2, "--subsets", "none", "--out", tmp_path / "paper"]
    code, output = cli("classify", "train", neurons / "images", *classes, *options)
    assert (code, "On held-out images" in output) == (0, True)
    model = load(tmp_path / "paper", ClassifierCard)
    assert (model.card.design, model.card.min_area_px, model.card.split_px) == ("paper", 180, 7)
    folds = pd.read_csv(tmp_path / "paper_report/folds.csv")
    assert folds["cells"].nunique() == 1
    assert set(folds["method"]) == {"network", "PCA-SVM", "majority"}

    network = keras_network(model)
    small, large = (np.dstack([rng.normal(size=(*size, 2)), np.ones(size)]) for size in ((9, 14), (40, 31)))
    alone = np.asarray(network(small[None]))
    assert np.ptp(alone) > 1e-3
    assert np.asarray(network(stacked([small, large])))[:1] == pytest.approx(alone, abs=1e-5)

    results = deepflash_ij.classify_predict(neurons / "images/f0.tif", neurons / "cells", model=model, min_area=380)
    assert 0 < len(results.cells) < 40
    assert results.cells["area_px"].min() >= 380


def test_a_trainer_starts_afresh_and_keeps_the_lowest_validation_loss():
    gpus()
    import keras

    plan = Plan(6, 0.1, anneal=False, device="cpu")
    trainer = Trainer(lambda: keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]), keras.losses.huber, plan)
    batches = iter(lambda: (np.ones((4, 2), np.float32), np.full((4, 1), 9, np.float32)), None)
    seen, losses = [], iter([3, 1, 2])

    def loss(network):
        seen.append(network.get_weights()[0])
        return next(losses)

    last = trainer.fit(batches, plan).weights[0]
    best = trainer.fit(batches, plan, validation=Validation(loss, every=2)).weights[0]
    assert np.array_equal(best, seen[1])
    assert np.array_equal(last, seen[2])
    assert not np.array_equal(best, last)
