"""Each layout, as a small generated folder."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from resight.errors import InputError
from trainer.batches import CropBatches, SceneBatches
from trainer.datasets import load_dataset
from trainer.datasets.labelled import identities_of
from trainer.datasets.partial import with_half_queries
from trainer.evaluation.retrieval import score
from trainer.recipe import load_recipe


def write(root, names, **texts):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 16)).save(root / name)
    for name, lines in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes("\r\n".join([*lines, ""]).encode("utf-8-sig"))
    return root


def perfect(retrieval):
    names = identities_of(retrieval.queries + retrieval.gallery)
    sides = ([names.index(crop.identity) for crop in side] for side in (retrieval.queries, retrieval.gallery))
    return score(*(np.eye(len(names), dtype=np.float32)[side] for side in sides), retrieval)


def test_market_drops_junk_keeps_distractors_and_holds_people_out(market):
    dataset = load_dataset(market)
    assert identities_of(dataset.test.gallery)[:2] == ["0000", "0050"]
    assert identities_of(dataset.development.gallery) == ["0015", "0030", "0045"]
    assert len(identities_of(dataset.train)) == 42
    assert not {*dataset.train} & {*dataset.development.gallery}


@pytest.mark.parametrize(
    ("folders", "picture", "name", "kind"),
    [
        (
            "bounding_box_train query bounding_box_test",
            "{:04}_c{}s1_000451_03.jpg.jpg",
            "market1501",
            "person",
        ),
        ("bounding_box_train query bounding_box_test", "{:04}_c{}_1.png", "cuhk03-labeled", "person"),
        ("train query gallery", "{:04}_c{}s1_01.jpg", "labeled", "person"),
        ("image_train image_query image_test", "{:04}_c01{}_00030600_0.jpg", "veri776", "vehicle"),
    ],
)
def test_sets_in_three_folders(tmp_path, folders, picture, name, kind):
    names = [f"{f}/{picture.format(n, c)}" for f in folders.split() for n in range(1, 7) for c in (1, 2)]
    dataset = load_dataset(write(tmp_path / "labeled", names))
    assert (dataset.name, dataset.kind, len(dataset.train)) == (name, kind, 8)
    assert len(perfect(dataset.test).outcomes) == 12


@pytest.mark.parametrize("sides", [("train", "test"), ("mask_train_v2", "mask_test_v2")])
def test_msmt17_has_a_person_zero(tmp_path, sides):
    lines = [f"{n:04}/{n:04}_000_{c:02}_0303morning_0015_0.jpg {n}" for n in range(6) for c in (1, 15)]
    lists = {f"list_{part}.txt": lines for part in ("train", "query", "gallery")}
    dataset = load_dataset(
        write(tmp_path, [f"{s}/{line.split()[0]}" for s in sides for line in lines], **lists)
    )
    assert [crop[1:3] for crop in dataset.test.queries[:2]] == [("0", 1), ("0", 15)]
    assert all(crop.path.exists() for crop in dataset.train + dataset.test.gallery)
    write(tmp_path, [], **{"list_query.txt": [lines[0], "oops"]})
    with pytest.raises(InputError, match=r"Line 2 of .*list_query"):
        load_dataset(tmp_path)


def test_vehicle_id_draws_ten_galleries_of_one_picture_each(tmp_path):
    lines = [f"{n:07} {n // 3}" for n in range(18)]
    lists = {f"train_test_split/{name}.txt": lines for name in ("train_list", "test_list_2400")}
    write(tmp_path, [f"image/{n:07}.jpg" for n in range(18)], **lists)
    scores = perfect(load_dataset(Path(f"{tmp_path}:2400")).test)
    assert (len(scores.outcomes), scores.mean_ap) == (10 * 12, 100)
    with pytest.raises(InputError, match="800, 1600, 2400"):
        load_dataset(Path(f"{tmp_path}:5"))


@pytest.mark.parametrize("folders", [("partial_body_images", "whole_body_images"), ("query", "gallery")])
def test_partial_sets_exclude_no_camera_and_cannot_be_trained_on(tmp_path, folders):
    dataset = load_dataset(write(tmp_path, [f"{f}/{n:03}_1.jpg" for f in folders for n in range(3)]))
    assert len(perfect(dataset.test).outcomes) == 3
    with pytest.raises(InputError, match="no training part"):
        CropBatches([dataset], load_recipe("csda-small"))


def test_names_with_cameras_are_not_taken_for_a_partial_set(tmp_path):
    with pytest.raises(InputError, match="should be named"):
        load_dataset(write(tmp_path, ["query/0001_c1s1_01.jpg", "gallery/0001_c1s1_02.jpg"]))


def test_identities_that_each_stay_in_one_camera_can_still_be_scored(tmp_path):
    dataset = load_dataset(write(tmp_path, [f"{n}/cam{n % 2}/{k}.jpg" for n in range(12) for k in range(2)]))
    assert perfect(dataset.development).skipped == perfect(dataset.test).skipped == 0


def test_an_unreadable_picture_is_named_once_and_training_goes_on(market, tmp_path, caplog):
    dataset = load_dataset(shutil.copytree(market, tmp_path / "copy"))
    dataset.train[0].path.write_bytes(b"")
    batches = CropBatches([dataset], load_recipe("csda-small"))
    assert {len(batches[step][0]) for step in range(40)} == {32}
    assert caplog.text.count(dataset.train[0].path.name) == 1


def test_the_development_part_can_be_given_back(market):
    assert len(identities_of(load_dataset(market).merged().train)) == 45


def test_half_queries(market):
    whole = load_dataset(market).test
    assert np.array_equal(with_half_queries(whole).queries[0].read(), whole.queries[0].read()[:16])


@pytest.mark.parametrize("picture", ["{}/{}.jpg", "{}/door/{}.JPG", "{}/camera {}/a.png"])
def test_plain_folders_with_no_camera_one_or_two(tmp_path, picture):
    names = [picture.format(f"Zoë {n:02}", k) for n in range(15) for k in range(2 if n else 1)]
    write(tmp_path, names, **{"notes.txt": ["stray"], "Zoë 01/Thumbs.db": ["stray"]})
    dataset = load_dataset(Path(f"{tmp_path}:vehicle"))
    assert (dataset.kind, len(dataset.train), len(perfect(dataset.test).outcomes)) == ("vehicle", 21, 4)
    pictures, labels = CropBatches([dataset], load_recipe("csda-small", ["batches.identities=11"]))[0]
    assert len(pictures) == 44 and labels.bincount().tolist() == [4] * 11  # the lone picture is repeated


def test_several_sets_have_separate_labels_and_batches(market):
    batches = CropBatches([load_dataset(market)] * 2, load_recipe("csda-small"))
    assert batches.identities == 84
    assert {tuple((batches[step][1] // 42).unique().tolist()) for step in range(12)} == {(0,), (1,)}


def test_mot_names_visible_pedestrians_and_keeps_one_copy_of_a_sequence(sequence, tmp_path):
    for detector in ("DPM", "SDP"):
        with (shutil.copytree(sequence, tmp_path / f"train/MOT17-02-{detector}") / "gt/gt.txt").open(
            "a"
        ) as file:
            file.write("1,7,1,1,9,9,0,1,1\n1,8,1,1,9,9,1,7,1\n1,9,1,1,9,9,1,1,0.2\n1,10,-4,91,9,9,1,1,0.3\n")
    dataset = load_dataset(tmp_path)
    assert [len(dataset.train), len(dataset.development.scenes), len(dataset.test.scenes)] == [16, 4, 20]
    assert dataset.train[0].boxes.tolist() == [
        [11, 15, 31, 59],
        [73, 15, 93, 59],
        [0, 0, 9, 9],
        [0, 90, 4, 96],
    ]
    assert [person.identity is None for person in dataset.train[0].people] == [False, False, True, False]
    assert {query.person.identity[-1] for query in dataset.test.queries} == {"3", "4"}
    assert perfect(dataset.as_crops().test).mean_ap == 100  # one camera, so a gap in time stands in


def test_boxes_follow_their_frame_through_mirroring_and_resizing(sequence):
    batches = SceneBatches([load_dataset(sequence)], load_recipe("coat-small", ["batches.frames=8"]))
    pictures, boxes, labels, frames = batches[0]
    for (left, top, right, bottom), label, frame in zip(boxes.int(), labels, frames, strict=True):
        assert pictures[frame, top:bottom, left:right, 2 * label].float().mean() > 220


def cells(items):
    column = np.empty((len(items), 1), object)
    for row, item in enumerate(items):
        column[row, 0] = item
    return column


def records(fields, rows):
    return np.array([rows], [(name, object) for name in fields.split()])


def test_prw(tmp_path):
    (tmp_path / "frames").mkdir()
    (tmp_path / "annotations").mkdir()
    names = [f"c{n + 1}s1_00000{n}" for n in range(4)]
    keys = ("box_new", "anno_file", "anno_previous", "box_new")
    for name, key, who in zip(names, keys, (7, 932, 479, 479), strict=True):
        savemat(tmp_path / f"annotations/{name}.jpg.mat", {key: [[who, -2, 3, 10, 20], [-2, 5, 5, 4, 4]]})
    savemat(tmp_path / "frame_train.mat", {"img_index_train": cells(names[:2])})
    savemat(tmp_path / "frame_test.mat", {"img_index_test": cells(names[2:])})
    dataset = load_dataset(write(tmp_path, [], **{"query_info.txt": [f"479 -2.0 3 10 20 {names[3]}"]}))
    assert dataset.train[0].people == (((0, 3, 8, 23), "932"), ((5, 5, 9, 9), None))
    assert dataset.test.queries == [(1, ((0, 3, 8, 23), "479"), None)]
    assert [scene.camera for scene in dataset.test.scenes] == [3, 4]


def test_cuhk_sysu(tmp_path):
    (tmp_path / "Image/SSM").mkdir(parents=True)
    (protocols := tmp_path / "annotation/test/train_test").mkdir(parents=True)
    box, other, flat = (np.array([b], np.uint8) for b in ([200, 2, 100, 40], [1, 1, 5, 5], [1, 1, 0, 5]))
    boxes = records("idlocate ishard", [(box, 0), (other, 0), (flat, 0)])
    images = records("imname nAppear box", [(f"s{n}.jpg", 3, boxes) for n in range(5)])
    savemat(tmp_path / "annotation/Images.mat", {"Img": images})
    savemat(tmp_path / "annotation/pool.mat", {"pool": cells(["s2.jpg", "s3.jpg", "s4.jpg"])})
    seen = [records("imname idlocate ishard", [(f"s{n}.jpg", box, 0)]) for n in range(3)]
    train = [records("idname nAppear scene", [(f"p{n}", 1, seen[n])]) for n in range(2)]
    savemat(protocols / "Train.mat", {"Train": cells(train)})
    gallery = records("imname idlocate ishard", [("s3.jpg", box, 0), ("s4.jpg", np.zeros((1, 0)), 0)])
    savemat(protocols / "TestG100.mat", {"TestG100": records("Query Gallery", [(seen[2], gallery)])})
    dataset = load_dataset(tmp_path)
    assert dataset.train[0].people == (((200, 2, 300, 42), "train 1"), ((1, 1, 6, 6), None))
    assert dataset.test.queries == [(0, ((200, 2, 300, 42), "test 0"), (1, 2))]
    assert [scene.people[0].identity for scene in dataset.test.scenes] == ["test 0", "test 0", None]


def test_wrong_folders_say_why(tmp_path, market):
    with pytest.raises(InputError, match="bounding_box_train"):
        load_dataset(tmp_path)
    with pytest.raises(InputError, match="withdrawn"):
        load_dataset(shutil.copytree(market, tmp_path / "DukeMTMC-reID"))
    with pytest.raises(InputError, match="whole frames"):
        load_dataset(market).as_scenes()
