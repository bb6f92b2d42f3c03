"""vpu_profile's flags, config file, input folder, table and exit status."""

import re

import models
import numpy as np
import pytest
from harness import Program, fuzz
from models import node, port
from PIL import Image
from test_inputs import expecting

CONFIG = "# three word comment\nVPU_PERF_REPORT_MODE VPU_PER_STAGE\nINFERENCE_NUM_THREADS 1\n"


@pytest.fixture
def model(tmp_path):
    """One image input, and a picture for it."""
    nodes = [
        node("Conv", ["x", "w"], ["a"], "conv1"),
        node("Relu", ["a"], ["b"], "relu1"),
        node("MaxPool", ["b"], ["y"], "pool1", kernel_shape=[2, 2], strides=[2, 2]),
    ]
    Image.new("RGB", (5, 7), "red").save(tmp_path / "picture.bmp")
    ports = [port("x", [1, 3, 130, 130])], [port("y", [1, 16, 64, 64])]
    return models.save(tmp_path / "m.onnx", nodes, *ports, {"w": np.ones((16, 3, 3, 3), "f")})


def read_table(stdout):
    """Checks the layout, and returns the title and the names."""
    _banner, empty, title, *lines = stdout.splitlines()
    rows = [line.split() for line in lines[3:-3]]
    widths = [7, *(max(len(row[column]) for row in rows) + 5 for column in (1, 2))]
    width = sum(widths) + 10
    total = sum(round(float(row[3]) * 1000) for row in rows) / 1000

    def line(*cells):
        return "".join(map(str.ljust, cells, widths)) + cells[3].rjust(10)

    assert [empty, *lines] == [
        "",
        "=" * width,
        line("Index", "Name", "Type", "Time (ms)"),
        "-" * width,
        *(line(*row) for row in rows),
        "-" * width,
        "Total inference time:".rjust(width // 2) + f"{total:g}".rjust(width // 2 + 1),
        "-" * width,
    ]
    return title, [row[1] for row in rows]


def test_the_link_prints_the_table_and_names_the_device(im, model):
    link = Program(im.path.parent, im.folder, im.home)
    link.path, link.env = im.path.with_name("vpu_profile"), im.env
    done = link("-model", model)
    title, names = read_table(done.stdout)
    assert title == "Detailed  Profile"
    assert names.index("conv1") < names.index("pool1")
    assert "using CPU" in done.stderr


@pytest.mark.parametrize(
    ("flags", "title", "per_stage"),
    [
        ([], "", True),
        (["--report=per_layer"], "per_layer", False),
        (["-report", "nonsense"], "nonsense", True),
    ],
)
def test_a_valid_report_flag_wins_over_the_config(im_plain, model, flags, title, per_stage):
    config = "\ufeff" + CONFIG + "LOG_LEVEL LOG_DEBUG\nVPU_OTHER YES\nPERF_COUNT NO\n"
    (im_plain.folder / "my.conf").write_text(config.replace("\n", "\r\n"))
    flags = [
        f"-model={model}",
        "-plugin",
        " c p u",
        "-config",
        "my.conf",
        "--iterations",
        3,
        *flags,
    ]
    shown_title, names = read_table(im_plain("vpu_profile", *flags).stdout)
    assert shown_title == f"Detailed {title} Profile"
    assert ("pool1" not in names) == per_stage


def test_help(im):
    shown = im("vpu_profile", "-h").stdout
    flags = ["h", "model", "inputs_dir", "config", "iterations", "plugin", "report"]
    assert re.findall(r"^  -(\w+)", shown, re.MULTILINE) == flags


@pytest.mark.parametrize(
    ("flags", "files", "message"),
    [
        (["stray"], {}, "stray argument 'stray'"),
        (["-nope"], {}, "unknown flag '-nope'"),
        (["-iterations"], {}, "needs a value"),
        (["-iterations", "many"], {}, "-iterations"),
        (["-plugin", "myriad"], {}, "'MYRIAD' here; it has: CPU"),
        (["-config", "absent"], {}, "absent"),
        (["-config", "c"], {"c": b"# one\nLONELY\n"}, "c:2: 'LONELY'"),
        (["-config", "c"], {"c": b"\nA B C\n"}, "c:2: 'A B C'"),
        (["-config", "c"], {"c": b"NO_SUCH_KEY 1\n"}, "came from c"),
        (["-inputs_dir", "in"], {"in/upper.BMP": b""}, "folder 'in' has no .bmp"),
        ([], {"a.bmp": b"not a picture"}, "a.bmp: it is not a BMP"),
    ],
)
def test_every_failure_gives_1_and_its_cause(im, model, flags, files, message):
    for name, content in files.items():
        (im.folder / name).parent.mkdir(exist_ok=True)
        (im.folder / name).write_bytes(content)
    done = im("vpu_profile", "-model", model, *flags, status=1)
    assert message in done.stderr
    assert "Detailed" not in done.stdout


def test_a_model_and_a_24_bit_image_are_required(im, model):
    assert "-model is required" in im("vpu_profile", status=1).stderr
    Image.new("P", (5, 7)).save(im.folder / "a.bmp")
    assert (
        "a.bmp is not an uncompressed 24-bit" in im("vpu_profile", "-model", model, status=1).stderr
    )


def test_inputs_arrive_as_the_tool_gave_them(im, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (7, 5, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.bmp")
    Image.fromarray(pixels[::-1]).save(tmp_path / "b.bmp")
    rows, columns = ((np.arange(4) + 0.5) * size // 4 for size in (7, 5))
    planes = pixels[rows.astype(int)][:, columns.astype(int), ::-1].transpose(2, 0, 1)
    raw = np.arange(6, dtype="f").reshape(1, 6)
    model = expecting(tmp_path / "m.onnx", {"x": np.stack([planes] * 2).astype("f"), "v": raw})
    flags = ["vpu_profile", "-model", model, "-plugin", "cpu"]
    (raw + 1).tofile(tmp_path / "v.bin")
    assert "Reshape" in im(*flags, status=1).stderr
    raw.astype("e").tofile(tmp_path / "v.bin")
    assert "v.bin: its size is 12 bytes" in im(*flags, status=1).stderr
    raw.tofile(tmp_path / "v.bin")
    im(*flags)


def test_damaged_configs_never_crash(tmp_path):
    (tmp_path / "seed").write_text(CONFIG)
    fuzz("vpu_config", [tmp_path / "seed"])
