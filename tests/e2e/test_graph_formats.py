"""Files that are no model, or whose layers we cannot read, are named for what they are."""

import zipfile

import onnx_flow as flow
import pytest
from onnx_wire import field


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


NODE = field(1, field(1, b"x" * 45) + field(2, b"Placeholder"))  # begins "\n<", as XML may
OPAQUE = {
    "model.bin": (b"\x14\0\0\0ORTM" + bytes(32), "ORT"),
    "frozen.pb": (NODE, "TensorFlow frozen graph"),
    "saved/saved_model.pb": (b"\x08\x01" + field(2, field(2, NODE)), "TensorFlow SavedModel"),
    "model.pdmodel": (field(1, b"\x08\0"), "Paddle"),
    "model.BLOB": (b"any device's own bytes", "compiled OpenVINO blob"),
}


@pytest.mark.parametrize("name", OPAQUE)
def test_a_format_without_a_reader_is_named(im, name):
    content, title = OPAQUE[name]
    (im.folder / name).parent.mkdir(exist_ok=True)
    (im.folder / name).write_bytes(content)
    message = im("graph", name.split("/")[0], status=1).stderr
    assert f"no reader for the layers of this format ({title})" in message


@pytest.mark.parametrize("name", ["model.pb", "model.blob"])
def test_content_counts_for_more_than_the_name(im, name):
    (im.folder / name).write_bytes(flow.unknown_operator().SerializeToString())
    assert len(im.json("graph", name)["layers"]) == 3
