"""Files that are no model, or whose layers we cannot read, are named for what they are."""

import zipfile

import pytest


@pytest.mark.parametrize("padding", [b"", b"\0\0"], ids=["zip", "task bundle"])
def test_the_models_in_a_zip_are_listed(im, padding):
    with (im.folder / "bundle.task").open("wb") as file:
        file.write(padding)
        with zipfile.ZipFile(file, "w") as archive:
            for name in ("detector.tflite", "labels.txt", "more/Landmarks.ONNX"):
                archive.writestr(name, "content")
    message = im("graph", "bundle.task", status=1).stderr
    assert "holds detector.tflite, more/Landmarks.ONNX; unpack it" in message


def test_a_zip_without_models_may_be_a_checkpoint(im):
    with zipfile.ZipFile(im.folder / "model.pt", "w") as archive:
        archive.writestr("data.pkl", "content")
    assert "PyTorch or Keras checkpoint" in im("graph", "model.pt", status=1).stderr
