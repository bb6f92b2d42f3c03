"""Files as people have them: archives, ONNX tensors, sounds, tables and phone photos."""

import io
import wave
import zipfile

import models
import numpy as np
import onnx
import pytest
from harness import fuzz
from onnx import TensorProto, helper, numpy_helper
from PIL import Image, ImageOps
from test_inputs import ONCE, PIXELS, expecting, inputs_of, refusal

RANDOM = np.random.default_rng(0)
TABLE = np.float32([[1.5, -2000.25, 3], [0.125, 5, 6e-3]])
ORIENTATION = 0x0112


def notes_of(im, model, *flags):
    return " ".join(im.json("bench", model, *ONCE, *flags).get("notes") or [])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_feeds_inputs_by_name_or_in_turn(im, tmp_path, save):
    arrays = {"ids": np.arange(7)[None], "x/y:0": TABLE}
    model = expecting(tmp_path / "m.onnx", arrays, shapes={"ids": ["batch", "tokens"]})
    save(tmp_path / "named.npz", labels=np.zeros(3), **dict(reversed(arrays.items())))
    save(tmp_path / "plain.npz", *arrays.values())
    assert "skipped 1 file that no input takes: named.npz:labels" in notes_of(
        im, model, "--input", "named.npz"
    )
    assert inputs_of(im, model, "--input", "plain.npz")["ids"]["shape"] == [1, 7]


def test_an_archive_of_other_names_lets_the_user_choose(im, tmp_path):
    model = expecting(tmp_path / "m.onnx", {"x": TABLE})
    np.savez(tmp_path / "a.npz", images=TABLE, labels=TABLE + 1)
    assert "--input 'x=a.npz:images'" in refusal(im, model, "--input", "a.npz")
    assert inputs_of(im, model, "--input", "x=a.npz:images")["x"]["source"] == "a.npz:images"


def test_an_archive_past_the_limit_is_refused_before_it_is_unpacked(im, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "xy":
            archive.writestr(f"{name}.npy", bytes(1000))
            archive.filelist[-1].file_size = 600 << 20
            end = archive.fp.tell()
            archive.fp.seek(archive.filelist[-1].header_offset)
            archive.fp.write(archive.filelist[-1].FileHeader())
            archive.fp.seek(end)
    model = models.relu(tmp_path / "m.onnx", [1, None])
    assert "a.npz: it unpacks to more than the limit of 1 GiB" in refusal(
        im, model, "--input", "a.npz"
    )


def test_the_model_zoos_folders_are_sets_in_numeric_order(im, tmp_path):
    first = {"a": TABLE, "b": np.arange(5)[None], "c": TABLE.astype("f2")}
    model = expecting(tmp_path / "m.onnx", first, shapes={"b": [1, None]})
    for number in 2, 10:
        folder = tmp_path / "zoo" / f"test_data_set_{number}"
        folder.mkdir(parents=True)
        a, b, c = (array + (number - 2) for array in first.values())
        onnx.save_tensor(numpy_helper.from_array(a), folder / "input_0.pb")
        onnx.save_tensor(
            helper.make_tensor("c", TensorProto.FLOAT16, [2, 3], c), folder / "input_1.pb"
        )
        onnx.save_tensor(
            helper.make_tensor("b", TensorProto.INT64, [1, 5], b), folder / "input_2.pb"
        )
        onnx.save_tensor(numpy_helper.from_array(a + 1, "a"), folder / "output_0.pb")
    assert "skipped 2 files" in notes_of(im, model, "--input", "zoo")
    assert "Reshape" in refusal(im, model, "--input", "zoo", "--iterations", 2)
    assert inputs_of(im, model, "--input", "zoo/test_data_set_2")["b"]["shape"] == [1, 5]


def test_numbered_files_go_to_the_inputs_that_they_are_named_after(im, tmp_path):
    model = expecting(tmp_path / "m.onnx", {"ids": TABLE, "mask": TABLE + 1})
    (tmp_path / "in").mkdir()
    for name, array in ("ids_0", TABLE), ("ids_1", TABLE), ("0.mask", TABLE + 1):
        np.save(tmp_path / "in" / f"{name}.npy", array)
    (tmp_path / "in" / "labels.csv").write_text("1\n2\n")
    assert "in/labels.csv" in notes_of(im, model, "--input", "in", "--iterations", 2)


def test_an_array_of_several_samples_makes_a_set_of_each(im, tmp_path):
    model = expecting(tmp_path / "m.onnx", {"x": TABLE[None]})
    np.save(tmp_path / "a.npy", np.stack([TABLE, TABLE, TABLE + 1]))
    given = inputs_of(im, model, "--input", "a.npy", "--iterations", 2)
    assert given["x"]["source"] == "a.npy, 3 samples"
    assert "Reshape" in refusal(im, model, "--input", "a.npy", "--iterations", 3)


def test_a_column_or_a_transposed_array_is_no_stack_of_samples(im, tmp_path):
    np.save(tmp_path / "column.npy", np.zeros((50, 1)))
    model = models.relu(tmp_path / "m.onnx", [1, None])
    assert inputs_of(im, model, "--input", "column.npy")["x"]["shape"] == [1, 50]
    np.save(tmp_path / "frames.npy", np.zeros((50, 80)))
    model = models.relu(tmp_path / "m.onnx", [1, 80, None])
    assert "its shape is [50,80]" in refusal(im, model, "--input", "frames.npy")


def write_sound(path, samples, rate=8000):
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())


def test_a_sound_arrives_as_a_waveform_and_gives_its_rate(im, tmp_path):
    samples = RANDOM.integers(-32768, 32768, (1000, 2))
    write_sound(tmp_path / "a.wav", samples)
    mono = (samples.mean(1) / 32768).astype("f")
    arrays = {
        "open": mono[None],
        "stereo": (samples.T[None] / 32768).astype("f"),
        "whole": samples.astype("i2"),
        "short": mono[:600],
        "long": np.pad(mono, (0, 200))[None],
        "sr": np.array(8000),
    }
    model = expecting(tmp_path / "m.onnx", arrays, shapes={"open": ["batch", None]})
    notes = notes_of(im, model, *(f"--input={name}=a.wav" for name in list(arrays)[:-1]))
    assert "600 samples that 'short' takes" in notes and "mixed into one for 'open'" in notes
    assert "'stereo'" not in notes and "guess" not in notes


def test_a_sound_is_no_spectrogram_and_rates_must_agree(im, tmp_path):
    for rate in 8000, 16000:
        write_sound(tmp_path / f"{rate}.wav", np.zeros((100, 1)), rate)
    model = models.relu(tmp_path / "m.onnx", [1, 80, None])
    assert "8000.wav is a sound" in refusal(im, model, "--input", "8000.wav")
    model = models.relu(tmp_path / "m.onnx", [1, None])
    assert "16000.wav has a sample rate" in refusal(im, model, "--input", "8000.wav,16000.wav")


TABLES = {
    "plain": "1.5,-2000.25,3\n0.125,5,6e-3",
    "excel": "\ufeffMy data;;\r\n;;\r\na;b;c\r\n1,5;-2000,25;3\r\n\r\n0,125;5;0,006\r\n;;\r\n",
    "pandas": ",0,1,2\n0,1.5,-2000.25,3.0\n1,0.125,5.0,0.006\n",
    "savetxt": "# a b c\n1.5e+00 -2.00025e+03 3.0e+00\n1.25e-01 5.0e+00 6.0e-03\n",
    "grouped": '"1.5","-2,000.25",3\n0.125,5,0.006\n',
    "column": "value\n1.5\n-2000.25\n3\n0.125\n5\n0.006\n",
}


def test_a_table_reads_the_same_however_it_was_saved(im, tmp_path):
    for name, text in TABLES.items():
        (tmp_path / f"{name}.csv").write_text(text, newline="")
    arrays = dict.fromkeys(TABLES, TABLE)
    model = expecting(tmp_path / "m.onnx", arrays, shapes=dict.fromkeys(TABLES, (None, 3)))
    assert [i["shape"] for i in inputs_of(im, model, "--input", ".").values()] == [[2, 3]] * 6


def test_strings_come_from_lines_arrays_and_tensors(im, tmp_path):
    words = np.array(["one", "zwölf", ""], object)
    lookup = models.node(
        "LabelEncoder", ["x"], ["n"], domain="ai.onnx.ml", keys_strings=list(words),
        values_int64s=[0, 1, 2], default_int64=99,
    )  # fmt: skip
    graph = helper.make_graph(
        [lookup, models.node("Gather", ["table", "n"], ["y"])],
        "g",
        [models.port("x", [None], TensorProto.STRING)],
        [models.port("y", None)],
        [numpy_helper.from_array(np.ones(3, "f"), "table")],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), tmp_path / "m.onnx")
    (tmp_path / "a.txt").write_text("one\r\n\r\nzwölf\r\n", newline="")
    np.save(tmp_path / "a.npy", words.astype(str))
    onnx.save_tensor(numpy_helper.from_array(words), tmp_path / "a.pb")
    given = inputs_of(im, "m.onnx", "--input", "a.txt,a.npy,a.pb", "--iterations", 3)
    assert given["x"]["shape"] == [3]
    assert "Gather" in refusal(im, "m.onnx", "--fill", "x=two")


def photo(kind, orientation):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ORIENTATION] = orientation
    Image.fromarray(PIXELS).save(file, kind, exif=exif, subsampling=0, lossless=True)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp"])
def test_a_photo_is_turned_as_a_viewer_shows_it_whatever_follows_it(im, tmp_path, kind):
    arrays, video = {}, b"\0\0\0\x18ftypmp42\xff\xd9\xff\xda" + bytes(50)
    for orientation in range(1, 9):
        path = tmp_path / f"x{orientation}.{kind}"
        path.write_bytes(photo(kind, orientation) + video)
        arrays[path.stem] = np.asarray(ImageOps.exif_transpose(Image.open(path)))[None]
    model = expecting(tmp_path / "m.onnx", arrays)
    inputs_of(im, model, "--input", ".")
    fuzz("image_chunks", sorted(tmp_path.glob("x*")))


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_has_the_pixels_that_pillow_reads(im, tmp_path, mode):
    arrays = {}
    for name, progressive in [("baseline", False), ("progressive", True)]:
        path = tmp_path / f"{name}.jpg"
        Image.fromarray(np.tile(PIXELS, (4, 4, 1))).convert(mode).save(
            path, progressive=progressive
        )
        arrays[name] = np.asarray(Image.open(path).convert("RGB"))[None]
    # Some cameras leave bytes before the last marker.
    path.write_bytes(path.read_bytes()[:-2] + bytes(20) + b"\xff\xd9")
    inputs_of(im, expecting(tmp_path / "m.onnx", arrays), "--input", ".")


def test_a_turned_photo_settles_an_open_height_and_width(im, tmp_path):
    (tmp_path / "a.jpg").write_bytes(photo("jpeg", 6))
    model = models.relu(tmp_path / "m.onnx", [None, 3, None, None])
    result = im.json("bench", model, *ONCE, "--input", "a.jpg")
    assert result["inputs"][0]["shape"] == [1, 3, 5, 6] and not result.get("notes")


def samples_of_each_kind(folder):
    values = RANDOM.random((1, 300), "f")
    np.savez_compressed(folder / "a.npz", x=values)
    np.save(folder / "a.npy", np.array([["one", "zwölf"]]))
    onnx.save_tensor(numpy_helper.from_array(values), folder / "a.pb")
    onnx.save_tensor(helper.make_tensor("", TensorProto.INT8, [2], [1, -1]), folder / "b.pb")
    write_sound(folder / "a.wav", values.T * 1000)
    (folder / "a.csv").write_text(TABLES["excel"])
    return sorted(folder.iterdir())


def test_damaged_files_crash_no_reader(tmp_path):
    fuzz("arrays", samples_of_each_kind(tmp_path))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npz", None, "not a whole .npz"),
        ("a.pb", None, "cut short"),
        ("a.wav", None, "cut short"),
        ("a.pb", b"\x0a\x02\x0a\x00", "not an ONNX tensor"),
        ("a.wav", bytes(400), "not a WAV"),
        ("a.csv", b"1,2\n3\n", "line 2 has 1 values"),
        ("a.csv", b"a,b\n1,x\n", "line 2: 'x' is not a number"),
        ("a.csv", b"1O1\n2\n", "line 1: '1O1' is not a number"),
        ("a.csv", b"input_ids\n<s>\n2\n", "line 2: '<s>' is not a number"),
        ("a.csv", b"1,,3\n", "column 2 is empty"),
        ("a.csv", b"1,234;5\n", "ambiguous"),
        ("a.dat", bytes(400), "unknown kind"),
        ("a.heic", b"\0\0\0\x18ftypheic" + bytes(388), "a HEIC photo"),
        ("a.json", b"[1, 2, 3.0] ", "is text"),
    ],
)
def test_a_wrong_file_is_never_read_as_raw_values(im, tmp_path, name, content, cause):
    samples_of_each_kind(tmp_path)
    (tmp_path / name).write_bytes(content or (tmp_path / name).read_bytes()[:-40])
    message = refusal(im, models.relu(tmp_path / "m.onnx", [1, None]), "--input", name)
    assert name in message and cause in message
