import numpy as np
import pytest
import torch

from resight.boxes import overlaps
from resight.detector.decoder import Decoder
from resight.errors import InputError, ResightError
from resight.inference.bundle import Bundle, Preprocessing
from resight.inference.detection import DetectionModel, Detections
from resight.inference.models import Models
from resight.ingest.recording import Recording
from resight.pictures import decode_picture, resize
from resight.samples.mosaics import sample_mosaics
from tests.scenes import BLUE, RED, BlockDetector, draw, write_video
from trainer import CHECKPOINT
from trainer.__main__ import distil as distil_command
from trainer.checkpoint import Checkpoint
from trainer.distillation import sampling, site, trial
from trainer.distillation.cutouts import cut_out
from trainer.distillation.labelling import Labelled
from trainer.distillation.mosaics import MosaicBatches
from trainer.distillation.sampling import Footage, sample
from trainer.models import build_model
from trainer.models.light import LightDetector
from trainer.recipe import load_recipe
from trainer.step import Stepper

SIZE = Preprocessing(256, 320, keep_aspect=True)
QUICK = [
    *("model.pretrained=false", "model.stages=3", "model.head_channels=16", "batches.frames=4"),
    *("schedule.epochs=2", "schedule.learning_rate=0.01", "schedule.head_learning_rate=0.01"),
    *("schedule.warmup_epochs=0.1", "augmentation.colour=0", "augmentation.grey=0", "augmentation.zoom=0.1"),
]


def scattered(count, seed=0):
    random = np.random.default_rng(seed)
    places = random.uniform((10, 10), (130, 180), (count, 2, 2))
    return [draw((RED, *red), (BLUE, blue[0] + 160, blue[1])) for red, blue in places]


def labelled(pictures):
    return [Labelled((0,), *pair) for pair in zip(pictures, BlockDetector()(pictures), strict=True)]


def people(*boxes, confident=True):
    count = len(boxes)
    corners = np.array(boxes, float).reshape(-1, 4)
    return Detections(corners, np.full(count, 0.9), np.full(count, "person"), np.resize(confident, count))


def seconds_of(samples, recording):
    return np.array([each.time_ns - recording.source.start_time_ns for each in samples]) / 1e9


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("yard") / "yard.mp4", scattered(90), preset="ultrafast")


def test_sampling_favours_motion_and_keeps_to_its_limits(tmp_path):
    frames = [draw()] * 150 + scattered(40) + [draw()] * 60
    recording = Recording(write_video(tmp_path / "quiet.mp4", frames, rotation=90, preset="ultrafast"))
    samples = sample(Footage([recording], 30), SIZE)
    seconds = seconds_of(samples, recording)
    assert len(samples) == 30
    assert (np.diff(seconds) > 0).all()
    assert ((seconds >= 15) & (seconds <= 19)).sum() >= 27
    assert decode_picture(samples[0].jpeg).shape == (320, 256, 3)
    early = seconds_of(sample(Footage([recording], 300, seconds=2), SIZE), recording)
    assert early == pytest.approx(np.arange(20) / 10)


def test_long_footage_is_only_partly_decoded_but_sampled_throughout(tmp_path, monkeypatch):
    frames = [draw((RED, number, 90)) for number in range(300)]
    recording = Recording(write_video(tmp_path / "long.mp4", frames, g="5", preset="veryfast"))
    decoded, decode = [], Decoder.decode
    monkeypatch.setattr(sampling, "_THINNING_PACKETS", 30)
    monkeypatch.setattr(Decoder, "decode", lambda *given: decoded.extend(given[1].packets) or decode(*given))
    samples = sample(Footage([recording], 300), SIZE)
    seconds = seconds_of(samples, recording)
    assert len(samples) == len(decoded) < 110
    assert seconds.max() > 25
    found = BlockDetector()([decode_picture(each.jpeg) for each in samples])
    assert [each.boxes[0, 0] for each in found] == pytest.approx(10 * seconds, abs=2)


def test_a_mosaics_boxes_lie_on_what_they_mark():
    recipe = load_recipe(str(site.RECIPE), [*QUICK, "augmentation.patch=0.5"])
    batches, filled, stray = MosaicBatches(labelled(scattered(20)), ["vehicle", "person"], recipe), [], []
    for step in range(20):
        for picture, boxes, beliefs in zip(*(each.numpy() for each in batches[step]), strict=True):
            assert not beliefs[:, 0].any()
            coloured = np.ptp(picture.astype(int), axis=2) > 50
            unmarked = coloured.copy()
            for left, top, right, bottom in boxes[beliefs[:, 1] > 0].round().astype(int):
                filled.append(coloured[top:bottom, left:right].mean())
                unmarked[top:bottom, left:right] = False
            stray.append((unmarked.sum(), coloured.sum()))
    assert len(filled) > 50
    assert np.mean(filled) > 0.9
    assert np.divide(*np.sum(stray, 0)) < 0.05


def test_only_what_stands_out_from_a_fixed_background_is_cut_out():
    frames = labelled(scattered(15))
    for frame in frames:  # an outline never fills its box
        frame.found.boxes[:, [0, 2]] += [-5, 5]
    cutouts = cut_out(frames)
    assert len(cutouts) > 20
    opacity = np.mean([each.pixels[..., 3] for each in cutouts], 0)
    assert opacity[5:-5, 7:-7].min() > 230
    assert opacity[:, :3].max() < 25
    panned = [Labelled((0,), np.roll(f.picture, 8 * n, 1), f.found) for n, f in enumerate(frames)]
    assert not cut_out(panned)


def test_agreement_counts_a_parked_thing_once_and_excuses_the_teachers_doubts():
    parked, doubted, invented = (0, 0, 10, 10), (50, 0, 60, 10), (90, 0, 99, 10)
    walker = [(20 * n, 50, 20 * n + 10, 70) for n in range(4)]
    frames = [
        Labelled((0,), draw(), people(parked, w, doubted, confident=[True, True, False])) for w in walker
    ]
    found = [people(parked, doubted, walker[0], walker[0]), people(parked, invented), *[people(parked)] * 2]
    assert trial._agreement(found, frames, "person") == pytest.approx((8, 2 / 5, 5 / 7, 1))


def test_different_people_in_one_place_all_count():
    assert trial.subjects(labelled([draw((colour, 50, 50)) for colour in (RED, BLUE, RED)]), "person") == 2


def test_calibrated_scores_are_chances():
    random = np.random.default_rng(0)
    logits = random.normal(0, 1, 4000)
    paired = random.random(4000) < 1 / (1 + np.exp(1 - 2.5 * logits))
    pairing = trial._Pairing(1 / (1 + np.exp(-logits)), paired * 0.8, paired)
    assert trial._platt_line(pairing) == pytest.approx((2.5, -1), abs=0.2)


def test_what_is_far_away_does_not_change_a_box():
    recipe = load_recipe(str(site.RECIPE), QUICK)
    model, pictures = LightDetector(recipe.model, ["person"]).eval(), torch.rand(2, 64, 640, 3) * 255
    pictures[1, :, :320], pictures[1, :, 320:] = pictures[0, :, :320], 0
    for module in model.modules():  # or an untrained network's signal fades before it reaches the output
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_var.fill_(0.3)
    _, boxes, centres = model.cells(pictures)
    assert torch.equal(*boxes[:, centres[:, 0] < 64])
    assert not torch.equal(*boxes)
    with pytest.raises(InputError, match="trainer distil"):
        build_model(recipe.model)


def test_a_light_detector_resumes_and_finds_what_its_teacher_does(
    yard, small_models, tmp_path, monkeypatch, capsys
):
    out, teacher = tmp_path / "light", small_models["detector"]
    monkeypatch.chdir(teacher.parent)
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))

    def distil(*overrides):
        distil_command([yard], out, teacher.name, overrides=[*QUICK, *overrides])

    with pytest.raises(ResightError, match=r"Nothing was written.*recall"):
        distil("schedule.epochs=1", "batches.frames=1", "schedule.head_learning_rate=0")
    assert not out.exists()
    assert (tmp_path / "light.unfinished").stat().st_mode & 0o077 == 0

    detect, steps, take = DetectionModel.detect, [], Stepper.take

    def only_the_student(self, pictures):
        assert self.engine.bundle.manifest.teacher
        return detect(self, pictures)

    def interrupted(self, batch, epoch):
        steps.append(epoch)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return take(self, batch, epoch)

    monkeypatch.setattr(DetectionModel, "detect", only_the_student)
    monkeypatch.setattr(Stepper, "take", interrupted)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(site.loop.take_steps.__kwdefaults__, "checkpoint_seconds", 0)
        distil()
    assert Checkpoint.load(next(tmp_path.glob(f"light.unfinished/*/{CHECKPOINT}")).parent).step == 3
    distil()
    assert len(steps) == 201
    assert "person: recall" in capsys.readouterr().out
    assert not (tmp_path / "light.unfinished").exists()

    bundle = Bundle.open(out)
    assert bundle.manifest.teacher == str(teacher.resolve())
    assert bundle.manifest.preprocessing == Preprocessing(240, 320, keep_aspect=True)
    assert bundle.manifest.validation["fp32"].passed
    crowd = resize(sample_mosaics("person")[-1].picture, height=192, width=384)
    assert np.array_equal(bundle.test_vectors()["pictures"], [crowd])  # and nothing of the site
    detector = Models().detector(bundle)
    for frame in labelled(scattered(5, seed=1)):
        found = detector.detect([frame.picture])[0]
        assert overlaps(frame.found.boxes, found.boxes[found.confident]).max(1).min() > 0.6
    scores = detector.engine.run(draw((RED, 20, 5))[None, :64, :96])["scores"]
    assert scores.shape == (1, 8 * 12 + 4 * 6, 1)
    assert scores.max() > 0.5
    with pytest.raises(InputError, match="light detector itself"):
        distil_command([yard], tmp_path / "again", str(out))


def test_footage_in_which_nobody_moves_is_refused(small_models, tmp_path):
    parked = write_video(tmp_path / "parked.mp4", [draw((RED, 50, 50), (BLUE, 150, 50))] * 70)
    with pytest.raises(InputError, match=r"too few people or vehicles.* 2 of kind person"):
        distil_command([parked], tmp_path / "light", str(small_models["detector"]), overrides=QUICK)
    assert list(tmp_path.iterdir()) == [parked]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"seconds": 0}, "--seconds"),
        ({"fps": float("nan")}, "--fps"),
        ({"overrides": [*QUICK, "losses.triplet=1"]}, "no others"),
        ({"overrides": [*QUICK, "model.backbone=resnet18"]}, "MobileNetV3"),
    ],
)
def test_bad_settings_are_refused_before_any_work(yard, small_models, tmp_path, options, complaint):
    with pytest.raises(InputError, match=complaint):
        distil_command([yard], tmp_path / "light", str(small_models["detector"]), **options)
    assert not list(tmp_path.iterdir())
