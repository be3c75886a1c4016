import shutil

import numpy as np
import PIL.Image
import pytest
import safetensors.numpy
import tifffile
import xarray

import deepflash_ij
from deepflash_ij.agreement.matching import match
from deepflash_ij.core.errors import InputError, ModelError, OutputError, SetupError
from deepflash_ij.core.model import Architecture, Model
from deepflash_ij.core.options.training import AnnotationOptions
from deepflash_ij.fiji.jvm import java
from deepflash_ij.fiji.rois import decode, encode
from deepflash_ij.library.store import read_model
from deepflash_ij.nets.device import gpus
from deepflash_ij.nets.infer import Network
from deepflash_ij.pixels.prepare import prepare
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_field
from deepflash_ij.workflows.annotated import cell_kind, read_annotated
from deepflash_ij.workflows.lessons import at_one_size, hold_out, make_lesson


def ovals(*boxes):
    shapes = (java("ij.gui.OvalRoi")(*map(float, box)) for box in boxes)
    return decode((("", encode(shape)) for shape in shapes), origin="test")


def test_the_card_says_how_the_model_came_about(trained, annotated):
    card = read_model(trained).card
    assert (card.pixel_size_um, card.scaling, card.cells) == (PIXEL_SIZE_UM, "soft-contrast", "nuclei")
    assert card.training.coders == ("coder_1", "coder_2", "coder_3")
    assert card.training.finished
    assert card.training.device.startswith("CPU")
    assert card.scores["f1_on_tuning_images"] > 0.85
    assert card.decision.min_area_px < 150 < card.decision.max_area_px
    assert sorted(deepflash_ij.predict(annotated / "images", trained).images.seen_by_model) == ["trained"] * 5 + [
        "tuned"
    ]


def test_a_seed_repeats_a_model_from_masks_or_zips(annotated, tmp_path):
    for file in (annotated / "coder_1").iterdir():
        labels = deepflash_ij.read_rois(file).to_labels((256, 256))
        PIL.Image.fromarray(labels).save(tmp_path / f"{file.stem}_labels.png")
    first, second = (
        deepflash_ij.train(annotated / "images", rois, steps=8, seed=3, cells="somata", device="cpu")
        for rois in (annotated / "coder_1", tmp_path)
    )
    assert first.sha256 == second.sha256


def test_drawn_rois_that_touch_stay_apart_and_masks_are_parted_only_for_nuclei():
    image = np.zeros((60, 80), np.uint8)
    halves = [ovals((10 + shift, 10, 14, 30), (19 + shift, 10, 14, 30)) for shift in (0, 1, 2)]
    clump = ovals((10, 10, 16, 16), (24, 10, 16, 16)).to_labels(image.shape) > 0

    def objects(coders, split):
        (each,) = read_annotated(image, [[coder] for coder in coders], AnnotationOptions())
        return len(np.unique(each.consensus(split=split)[1])) - 1

    assert objects(halves[:1], split=False) == objects(halves, split=False) == 2
    assert (objects([clump], split=True), objects([clump], split=False)) == (2, 1)


@pytest.mark.parametrize(("width", "kind"), [(15, "nuclei"), (25, "somata")])
def test_the_kind_of_cell_follows_its_shape(width, kind):
    annotated = list(
        read_annotated(np.zeros((60, 80)), ovals((5, 5, width, 14), (40, 30, 14, width)), AnnotationOptions())
    )
    assert cell_kind(annotated, "auto") == kind


@pytest.mark.parametrize("images", [1, 6])
def test_what_tunes_never_trains(annotated, images):
    files = sorted((annotated / "images").iterdir())[:images]
    every = read_annotated(files, annotated / "coder_1", AnnotationOptions())
    trained, tuned = hold_out([make_lesson(each, pixel_size_um=None, split=True) for each in every], seed=0)
    assert sum(len(lesson.cell_areas()) for lesson in tuned) > 0
    assert not any(a.annotated is b.annotated and (a.area & b.area).any() for a in trained for b in tuned)


def test_adapting_to_two_channels_from_partly_annotated_images(rng, tmp_path):
    field, new = (simulate_field(rng, cells=70, faintest=0.9) for _ in range(2))

    def two_channels(pixels):
        planes = np.stack([pixels, rng.poisson(50, pixels.shape)])
        return xarray.DataArray(planes, dims=("c", "y", "x"), coords={"c": ["Arc", "DAPI"]})

    left = np.broadcast_to(np.arange(512) < 200, (512, 512))
    PIL.Image.fromarray(left).save(tmp_path / "area.png")
    model = deepflash_ij.train(
        two_channels(field.pixels),
        field.labels * left,
        channel="Arc,DAPI",
        within=tmp_path / "area.png",
        start_from="cfos",
        steps=120,
    )
    assert model.card.channels == ("Arc", "DAPI")
    assert len(model.card.training.images) > 20, "it remembers what its base model saw"
    found = deepflash_ij.predict(two_channels(new.pixels), model).rois()
    assert match(found.to_labels((512, 512)), new.labels).f1 > 0.85


def test_an_ensemble_votes_and_says_where_its_members_differ(annotated, tmp_path):
    files = sorted((annotated / "images").iterdir())
    model = deepflash_ij.train(
        files[:2], annotated / "coder_1", start_from="cfos", ensemble=2, steps=40, out=tmp_path / "model"
    )
    alone = model.card.model_copy(update={"architecture": Architecture()})
    inputs = prepare(tifffile.imread(files[3])[None], step=alone.step, scaling=alone.scaling).inputs
    first, second = (Network(Model(alone, own)).maps(inputs).astype(float) for own in model.shares(2))
    together = Network(read_model(tmp_path / "model")).maps(inputs)
    assert np.abs(first - second).max() > 10
    assert np.allclose(together, [*(first + second) / 2, np.abs(first - second)[0] / 2], atol=1.01)
    deepflash_ij.predict(files[3], model, out=tmp_path / "out", probabilities=True)
    assert tifffile.imread(tmp_path / "out/uncertainty" / files[3].name).max() > 0.01


def test_images_with_cells_of_another_size_train_at_the_common_one(rng):
    fields = [simulate_field(rng, cells=25, shape=(256, 256)) for _ in range(3)]
    zooms = (1, 1, 2)
    images, labels = (
        [np.kron(getattr(field, part), np.ones((zoom, zoom), int)) for field, zoom in zip(fields, zooms, strict=True)]
        for part in ("pixels", "labels")
    )
    every = read_annotated(images, [labels], AnnotationOptions())
    lessons = at_one_size([make_lesson(each, pixel_size_um=None, split=True) for each in every])
    assert [lesson.magnification for lesson in lessons] == [1, 1, pytest.approx(2, rel=0.1)]


def test_the_papers_network_and_loss(rng):
    gpus()
    from deepflash_ij.nets.losses import weighted_entropy_and_dice

    field = simulate_field(rng, cells=12, shape=(128, 128), faintest=1)
    model = deepflash_ij.train(field.pixels, field.labels, preset="paper", steps=2)
    assert (model.card.decision.outline, model.card.architecture.widths[-1]) == (0.94, 1024)
    assert sum(weight.ndim == 1 for weight in model.weights) == 15 * 2 * 4 + 1, "two batch norms a module, and a bias"
    target = np.array([[[[1, 3], [0, 1]]]], np.float32)
    loss = weighted_entropy_and_dice(target, np.zeros((1, 1, 2, 1), np.float32))
    assert float(loss) == pytest.approx(np.log(2) + 1 - (2 * 1.5 + 1) / (3 + 2 + 1), abs=1e-5)


def test_ctrl_c_keeps_a_checkpoint_and_spares_the_finished_model(annotated, trained, tmp_path):
    def interrupt(stage, done, total):
        if stage.startswith("Training") and done > 0:
            raise KeyboardInterrupt

    shutil.copy(trained, tmp_path / "model")
    with pytest.raises(KeyboardInterrupt):
        deepflash_ij.train(
            annotated / "images", annotated / "coder_1", out=tmp_path / "model", overwrite=True, progress=interrupt
        )
    assert (tmp_path / "model").read_bytes() == trained.read_bytes()
    training = read_model(tmp_path / "model.checkpoint").card.training
    assert (training.finished, training.steps) == (False, 1)


def test_minutes_cut_a_schedule_short(annotated):
    model = deepflash_ij.train(annotated / "images", annotated / "coder_1", steps=10**6, minutes=0.02)
    assert model.card.training.finished
    assert model.card.training.steps < 1000


def test_refusals_come_before_any_training(annotated, trained, tmp_path):
    images, partial = annotated / "images", shutil.copytree(annotated / "coder_1", tmp_path / "partial")
    (partial / "field_2.zip").unlink()
    with pytest.raises(InputError, match=r"partial has none for field_2\.tif.*--only-annotated"):
        deepflash_ij.train(images, partial)
    assert len(list(read_annotated(images, partial, AnnotationOptions(only_annotated=True)))) == 5
    with pytest.raises(OutputError, match="--overwrite"):
        deepflash_ij.train(images, partial, out=trained)
    with pytest.raises(OutputError, match="no model"):
        deepflash_ij.train(images, partial, out=images / "field_1.tif", overwrite=True)
    with pytest.raises(OutputError, match="the model to start from"):
        deepflash_ij.train(images, partial, out=trained, start_from=trained, overwrite=True)
    with pytest.raises(InputError, match="only 0 cells"):
        deepflash_ij.train(images / "field_1.tif", deepflash_ij.RoiSet())
    with pytest.raises(InputError, match="--minuts: there is no such option"):
        deepflash_ij.train(images, partial, minuts=1)
    if not gpus():
        with pytest.raises(SetupError, match="finds no GPU"):
            deepflash_ij.train(images, partial, device="gpu")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-9], "damaged"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b'format\\":1', b'format\\":9'), "newer release"),
        (lambda content: content.replace(b"soft-contrast", b"soft-contrasT"), "card is damaged"),
        (lambda content: safetensors.numpy.save({"a": np.zeros(1)}), "no card"),
    ],
)
def test_a_damaged_model_is_refused(trained, tmp_path, damage, cause):
    (tmp_path / "model").write_bytes(damage(trained.read_bytes()))
    with pytest.raises(ModelError, match=cause):
        deepflash_ij.predict(np.zeros((9, 9)), tmp_path / "model")
