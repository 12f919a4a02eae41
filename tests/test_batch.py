"""Predicting folders."""

import pytest
from helpers import encoded, scene
from PIL import Image

from keras_srnet.inference import plan_outputs, predict_files

PHOTO = encoded(scene()[0])


def make(root, *names, content=PHOTO):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def files(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_a_real_folder(red_predictor, tmp_path):
    source, out = tmp_path / "in", tmp_path / "in" / "out"
    make(source, "a.jpg", "a.png", "v1.2 é.JPEG", "sub/b.png", "bare", ".hidden.png", ".git/c.png")
    make(source, "notes.txt", "broken.jpg", content=b"text")

    def run(**options):
        return list(predict_files(red_predictor, plan_outputs([source], out), **options))

    (error,) = [outcome.error for outcome in run() if outcome.error]
    assert "broken.jpg" in error
    assert files(out) == {"a.jpg.png", "a.png.png", "v1.2 é.png", "sub/b.png", "bare.png"}
    (out / "bare.png").unlink()
    done = [o.photo.name for o in run(mode="mask") if not (o.skipped or o.error)]
    assert done == ["bare"] and Image.open(out / "a.jpg.png").mode == "RGBA"
    run(mode="mask", overwrite=True)
    assert Image.open(out / "a.jpg.png").mode == "L"


def test_the_working_folder_is_not_passed_over(tmp_path, monkeypatch):
    make(tmp_path, "a.jpg", "sub/b.jpg", "raw.NEF")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    monkeypatch.chdir(tmp_path / "sub")
    assert [photo.name for photo in plan_outputs([".."], "out")] == ["a.jpg", "b.jpg"]


def test_no_two_photos_share_a_result(tmp_path):
    make(tmp_path, "x/a.jpg", "y/a.jpg", "y/A.JPG", "y/a.png", "y/a.jpg.webp")
    plan = plan_outputs([tmp_path / "x", tmp_path / "y", tmp_path / "x/a.jpg"], tmp_path / "out")
    assert len(plan) == len({str(path).lower() for path in plan.values()}) == 5


def test_an_input_is_never_overwritten(red_predictor, tmp_path):
    make(tmp_path, "a.png")
    plan = plan_outputs([tmp_path / "a.png"], tmp_path)
    (outcome,) = predict_files(red_predictor, plan, overwrite=True)
    assert "would replace the input" in outcome.error and (tmp_path / "a.png").read_bytes() == PHOTO
    with pytest.raises(ValueError, match="both input and output"):
        plan_outputs([tmp_path], tmp_path)


def test_a_failed_write_leaves_nothing(red_predictor, tmp_path, monkeypatch):
    def fail(self, path, *_, **__):
        path.write_bytes(b"half")
        assert not list(path.parent.glob("*.png"))
        raise OSError("No space left")

    make(tmp_path, "a.jpg")
    monkeypatch.setattr(Image.Image, "save", fail)
    (outcome,) = predict_files(red_predictor, plan_outputs([tmp_path], tmp_path / "out"))
    assert "No space left" in outcome.error and not files(tmp_path / "out")
