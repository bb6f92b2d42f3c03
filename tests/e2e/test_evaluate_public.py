"""`evaluate` on public models and data, against plain Python."""

import os

import numpy as np
import onnxruntime
import public_data
import pytest
from evaluation import ONE, cosines, imagenet_tensor

pytestmark = pytest.mark.skipif(not os.environ.get("IM_TEST_HEAVY"), reason="set IM_TEST_HEAVY=1")
MINILM = "Xenova/all-MiniLM-L6-v2"


def in_python(path, **arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    count = len(next(iter(arrays.values())))
    feeds = ({name: array[i : i + 1] for name, array in arrays.items()} for i in range(count))
    return np.concatenate([session.run(None, feed)[0] for feed in feeds])


def test_mnist_gets_4968_of_5000_digits_right(im_plain, corpus, tmp_path):
    x, y = public_data.digits()
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", y)
    model = corpus / "onnx/mnist.onnx"
    words = ["--input", "x.npy", "--labels", "y.npy", "--vary", "runtime=onnxruntime,openvino"]
    found = im_plain.json("evaluate", model, *words, *ONE)["models"]
    assert [side["accuracy"]["correct"] for side in found] == [4968, 4968]
    assert (in_python(model, Input3=x).argmax(1) == y).sum() == 4968


def test_resnet_18_and_its_int8_form_on_photos(im_plain, tmp_path):
    from onnxruntime import quantization

    model, int8 = public_data.resnet18(), tmp_path / "int8.onnx"
    tensors = np.stack([imagenet_tensor(path) for path in public_data.photos(tmp_path / "photos")])
    np.save(tmp_path / "x.npy", tensors)

    class Calibration(quantization.CalibrationDataReader):
        feeds = iter({"image": tensor[None]} for tensor in tensors[::3])

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(model, int8, Calibration())
    exact, rough = in_python(model, image=tensors), in_python(int8, image=tensors)
    words = ["evaluate", model, int8, *ONE]
    im_plain(*words, "--input", "photos", "--preprocess", "imagenet", "--save-outputs", "out")
    assert cosines(np.load(tmp_path / "out/resnet18.onnx.logits.npy"), exact).min() >= 0.999
    outputs = im_plain.json(*words, "--input", "x.npy")["models"][1]["outputs"]
    agreeing = (exact.argmax(1) == rough.argmax(1)).sum()
    assert outputs["top1_agreement"] * len(tensors) == pytest.approx(agreeing, abs=1e-9)
    assert outputs["cosine"] == pytest.approx(cosines(exact, rough).min(), abs=1e-9)
    assert outputs["samples"] == len(tensors) >= 20


SENTENCES = [
    "the cat sleeps",
    "a small boat crossed the lake before the storm",
    "prices rose again in march",
    "she plays the piano every evening after work and never misses a day",
    "hello",
    "the train to the city leaves at nine",
    "fresh bread is best with butter and salt",
    "why is the sky blue",
]


def test_minilm_and_its_quantized_form_on_padded_sentences(im_plain, minilm, tmp_path):
    quantized = public_data.hub_file(MINILM, "onnx/model_quantized.onnx", "minilm")
    vocabulary = public_data.hub_file(MINILM, "vocab.txt", "minilm").read_text().split("\n")
    ids = np.zeros((len(SENTENCES), 32), np.int64)
    for row, sentence in zip(ids, SENTENCES, strict=True):
        words = ["[CLS]", *sentence.split(), "[SEP]"]
        row[: len(words)] = [vocabulary.index(word) for word in words]
    arrays = {"input_ids": ids, "attention_mask": (ids > 0) * 1, "token_type_ids": ids * 0}
    np.savez(tmp_path / "x.npz", **arrays)
    kept = arrays["attention_mask"][..., None]
    pooled = cosines(*((in_python(path, **arrays) * kept).sum(1) for path in (minilm, quantized)))
    document = im_plain.json("evaluate", minilm, quantized, "--input", "x.npz", *ONE)
    outputs = document["models"][1]["outputs"]
    assert outputs["cosine"] == pytest.approx(pooled.min(), abs=1e-6)
    assert outputs["mean_cosine"] == pytest.approx(pooled.mean(), abs=1e-6)
