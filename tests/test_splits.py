"""Which pairs train, which validate, and which are scored."""

import json
import shutil

import numpy as np
import pytest
from helpers import scene, scene_arrays, write_dataset
from hypothesis import given
from hypothesis import strategies as st

from keras_srnet import load_dataset
from keras_srnet.data import DatasetError
from keras_srnet.data.splits import held_out
from keras_srnet.evaluation import evaluate

SETS = {"train": range(4), "valid": range(4, 6), "test": range(6, 9)}
LAYOUTS = [
    ("{}/images/{}.jpg", "{}/masks/{}.png"),
    ("images/{}/{}.jpg", "masks/{}/{}.png"),
    ("{}/{}.jpg", "{}/{}_mask.png"),
]


def write_split(root, layout=LAYOUTS[0], sets=SETS):
    for name, seeds in sets.items():
        for seed in seeds:
            for picture, pattern in zip(scene(seed), layout, strict=True):
                path = root / pattern.format(name, seed)
                path.parent.mkdir(parents=True, exist_ok=True)
                picture.save(path)
    return root


def names(*sets):
    return [f"{name}/{seed}" for name in sets for seed in SETS[name]]


@given(
    st.lists(st.integers(0, 2**32 - 1), min_size=4, max_size=60, unique=True),
    st.sampled_from([0.01, 0.1, 0.3, 1, 2]),
    st.data(),
)
def test_added_pairs_never_move_a_trained_one_into_validation(checksums, split, data):
    count = data.draw(st.integers(3, len(checksums)))
    before, after = held_out(checksums[:count], split, 0), held_out(checksums, split, 0)
    assert 0 < before.sum() < count
    assert not (after[:count] & ~before).any() or before.sum() == count - 1
    assert isinstance(split, float) or after.sum() == split


def test_a_share_depends_on_each_photo_alone():
    whole = held_out(range(5000), 0.1, 0)
    assert 0.085 < whole.mean() < 0.115
    np.testing.assert_array_equal(held_out(range(4999, 100, -7), 0.1, 0), whole[:100:-7])
    assert held_out([5, 6, 7, 8] * 2, 0.001, 0).sum() == 2  # Copies share a side.


def test_renaming_and_relabelling_move_no_pair(tmp_path):
    write_dataset(tmp_path, 20)
    held = load_dataset(tmp_path, validation_split=0.3)[1].names
    for path in list(tmp_path.glob("*/*")):
        path.rename(path.with_stem(str(99 - int(path.stem))))
    for path in tmp_path.glob("masks/*"):
        scene()[1].save(path)
    renamed = load_dataset(tmp_path, validation_split=0.3)[1].names
    assert sorted(99 - int(name) for name in renamed) == list(map(int, held))


def test_arrays_keep_their_side_too():
    images, masks = scene_arrays(30)
    held = load_dataset((images, masks), validation_split=0.3)[1].names
    later = load_dataset((images[5:], masks[5:]), validation_split=0.3)[1].names
    assert [int(name) + 5 for name in later] == [n for n in map(int, held) if n >= 5]


@pytest.mark.parametrize("split", [-1, 12, 1.0, 1.5, float("nan")])
def test_a_split_must_leave_both_sides(dataset_dir, split):
    with pytest.raises(ValueError, match="both sides"):
        load_dataset(dataset_dir, validation_split=split)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_users_own_split_is_kept(tmp_path, layout):
    root = write_split(tmp_path / "data", layout)
    train, val = load_dataset(root, validation_split=0.5)
    assert (train.names, val.names) == (names("train"), names("valid"))
    assert load_dataset(root).names == names("train")
    everything, nothing = load_dataset(root, validation_split=0)
    assert (everything.names, nothing) == (names("train", "valid"), None)
    # Maps are named by whichever folder they were made from.
    for number, pattern in enumerate(["{1}.png", "{}/{}.png", layout[0]]):
        maps = write_split(tmp_path / str(number), (pattern, pattern), {"test": SETS["test"]})
        row = evaluate([root], predictions=[maps])[0].as_dict()
        assert (row["dataset"], row["images"]) == ("data (test)", 3) and row["max_f"] > 0.99


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_test_set_needs_no_labels(tmp_path, layout):
    root = write_split(tmp_path / "data", layout)
    for seed in SETS["test"]:
        (root / layout[1].format("test", seed)).unlink()
    assert load_dataset(root, validation_split=0.1)[1].names == names("valid")
    maps = write_split(tmp_path / "maps", ["{1}.png"] * 2)
    assert evaluate([root], predictions=[maps])[0].dataset == "data (validation)"


def test_scores_on_the_training_set_say_so(tmp_path):
    root = write_split(tmp_path / "data", sets={name: SETS[name] for name in ("train", "test")})
    shutil.rmtree(root / "test/masks")
    assert load_dataset(root).names == names("train")
    assert evaluate([root], predictions=[root / "train/masks"])[0].dataset == "data (train)"


@pytest.mark.parametrize("line", ["{:02}", "{:02}.jpg", "./images/{0:02}.jpg masks/{0:02}.png"])
def test_lists_of_names_are_a_split(dataset_dir, line):
    for name, numbers in {"trainval": range(9), "val": [1], "test": range(9, 12)}.items():
        (dataset_dir / f"{name}.txt").write_text("\n".join(map(line.format, numbers)))
    train, val = load_dataset(dataset_dir, validation_split=0.5)
    assert (len(train.names), val.names) == (8, ["validation/01"])
    assert len(evaluate([dataset_dir], predictions=[dataset_dir / "masks"])[0].pairs) == 3


def test_a_list_of_test_photos_alone_keeps_them_from_training(dataset_dir):
    (dataset_dir / "test.txt").write_text("00\n01")
    assert load_dataset(dataset_dir).names == [f"train/{number:02}" for number in range(2, 12)]


def test_lists_of_names_split_any_layout(tmp_path):
    outline = {"label": "cat", "points": [[9, 9], [50, 9], [50, 40]]}
    for seed, name in enumerate(SETS):
        scene(seed)[0].save(tmp_path / f"{seed}.jpg")
        labelme = {"shapes": [outline], "imagePath": "", "imageWidth": 96, "imageHeight": 64}
        (tmp_path / f"{seed}.json").write_text(json.dumps(labelme))
        (tmp_path / f"{name}.txt").write_text(f"{seed}.jpg")
    train, val = load_dataset(tmp_path, validation_split=0.5)
    assert (train.names, val.names) == (["train/0"], ["validation/1"])


def test_without_a_validation_set_one_comes_from_train(tmp_path):
    write_split(tmp_path, sets={name: SETS[name] for name in ("train", "test")})
    train, val = load_dataset(tmp_path, validation_split=1)
    assert sorted(train.names + val.names) == names("train")


def test_pairs_outside_the_split_are_named(tmp_path):
    write_split(tmp_path, LAYOUTS[1], {**SETS, "more": [9]})
    with pytest.raises(DatasetError, match=r"9\.png is in none of"):
        load_dataset(tmp_path)


def test_a_class_called_train_is_no_split(tmp_path):
    write_split(tmp_path, LAYOUTS[1], {"train": [0], "bus": [1]})
    assert load_dataset(tmp_path).names == ["bus/1", "train/0"]


def test_a_named_validation_set_is_never_trained_on(dataset_dir, tmp_path):
    other = write_dataset(tmp_path / "other", 3)
    train, val = load_dataset(dataset_dir, validation=other, validation_split=0.5)
    assert (len(train.names), train.names[0], val.names) == (9, "03", ["00", "01", "02"])
    shutil.copy(other / "masks/00.png", other / "masks/01.png")
    assert load_dataset(dataset_dir, validation=other)[0].fingerprint != train.fingerprint
    with pytest.raises(ValueError, match="Every photo is held out"):
        load_dataset(other, validation=other)


def test_a_function_splits_all_pairs_by_name(tmp_path):
    train, val = load_dataset(write_split(tmp_path), validation_split=lambda every: every[:1])
    assert (len(train.names), val.names) == (8, ["test/6"])


def test_a_set_named_eval_validates(tmp_path):
    write_split(tmp_path, LAYOUTS[1], {"train": SETS["train"], "eval": SETS["valid"]})
    train, val = load_dataset(tmp_path, validation_split=0.1)
    assert (train.names, val.names) == (names("train"), ["eval/4", "eval/5"])
