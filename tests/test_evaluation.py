import csv
import shutil

import numpy as np
import pytest
from helpers import redness_model, write_dataset
from PIL import Image

from keras_srnet import Predictor
from keras_srnet.data import DatasetError
from keras_srnet.evaluation import evaluate, write_report
from keras_srnet.inference import plan_outputs, predict_files


def test_reproduces_the_published_figures(real_data):
    maps = [real_data / "SOD-published-maps" / name for name in ("DSS", "PiCANet")]
    rows = [r.as_dict() for r in evaluate([real_data / "SOD"], predictions=maps, all_metrics=True)]
    figures = [[round(row[name], 3) for name in ("max_f", "mae")] for row in rows]
    assert figures == [[0.844, 0.121], [0.853, 0.102]]
    # PySODMetrics itself gives 0.79048 for PiCANet, just short of rounding to the published value.
    assert [row["s_measure"] for row in rows] == pytest.approx([0.751, 0.791], abs=6e-4)


def test_a_model_and_its_saved_masks_score_the_same(dataset_dir, tmp_path):
    model, maps = redness_model(), tmp_path / "maps"
    list(predict_files(Predictor(model), plan_outputs([dataset_dir / "images"], maps), "mask"))
    direct, saved = (result.scores.summary() for result in evaluate([dataset_dir], [model], [maps]))
    assert direct == saved and direct["max_f"] > 0.95


def test_graded_masks_are_cut_at_the_midpoint(tmp_path):
    dataset = write_dataset(tmp_path / "data", 1)
    levels = np.tile(np.repeat(np.uint8([0, 106, 170, 255]), [30, 20, 36, 10]), (64, 1))
    Image.fromarray(levels).save(dataset / "masks/00.png")
    (tmp_path / "maps").mkdir()
    Image.fromarray(levels > 127).save(tmp_path / "maps/00.png")
    (result,) = evaluate([dataset], predictions=[tmp_path / "maps"])
    assert result.scores.summary() == pytest.approx({"max_f": 1, "mae": 0})


def test_methods_of_one_name_are_told_apart(dataset_dir):
    model = redness_model()
    methods = [result.method for result in evaluate([dataset_dir], [model, model])]
    assert methods == [f"{model.name} (1)", f"{model.name} (2)"]
    with pytest.raises(TypeError, match="`models` must be a list"):
        evaluate([dataset_dir], "srnet_lite.duts")


def test_a_failed_report_leaves_the_last_one(tmp_path):
    first, second = (write_dataset(tmp_path / name, 2) for name in "ab")
    report = tmp_path / "report"
    write_report(evaluate([first], predictions=[first / "masks"]), report)
    before = {file: file.read_bytes() for file in report.iterdir()}
    (second / "images/00.jpg").write_text("broken")
    with pytest.raises(ValueError, match=r"00\.jpg"):
        write_report(evaluate([second], predictions=[second / "masks"]), report)
    assert {file: file.read_bytes() for file in report.iterdir()} == before


def test_no_image_is_left_out_silently(dataset_dir, tmp_path):
    maps = shutil.copytree(dataset_dir / "masks", tmp_path / "maps")
    Image.open(maps / "00.png").resize((48, 32)).save(maps / "00.png")
    assert evaluate([dataset_dir], predictions=[maps])[0].as_dict()["max_f"] > 0.99
    (maps / "03.png").write_text("broken")
    with pytest.raises(DatasetError, match=r"03\.png"):
        evaluate([dataset_dir], predictions=[maps])
    (maps / "03.png").unlink()
    with pytest.raises(FileNotFoundError, match=r"no map for 1 of 12 photos \(03\)"):
        evaluate([dataset_dir], predictions=[maps])


def test_a_report_of_several_sets_and_methods_keeps_names_as_text(tmp_path):
    datasets = [write_dataset(tmp_path / name, 3) for name in ("=1+1", "a|<b>")]
    for dataset in datasets:
        shutil.copytree(dataset / "masks", tmp_path / "@truth" / dataset.name)
    write_report(evaluate(datasets, [redness_model()], [tmp_path / "@truth"]), tmp_path / "report")
    with open(tmp_path / "report/scores.csv", encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))
    assert len(rows) == 5 and rows[2] == ["'=1+1", "'@truth", "3", "1.0000", "0.0000"]
    assert r"| a\|\<b\> |" in (tmp_path / "report/scores.md").read_text()
    assert len(list((tmp_path / "report").glob("*.png"))) == 5
