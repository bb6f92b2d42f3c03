"""hf: models, against a hub on loopback."""

import hashlib
import json
import signal
import subprocess
import threading
import time
from pathlib import Path

import decoder_models
import experiments
import models
import pytest
import scripted
import tiny_llama
from harness import CACHE, fuzz, on_terminal
from hub import Hub

MODEL = "hf:maker/net/onnx/model.onnx"
LISTED = ["onnx/q-00001-of-00002.gguf", "onnx/q-00002-of-00002.gguf", "onnx/a.xml", "onnx/a.bin"]
TOKEN = "hf_madeUpForThisTest"


@pytest.fixture
def hub(im_new, tmp_path):
    """Has MODEL, and is the hub of `im_new`, which gets the runtimes."""
    server = Hub()
    server.model = models.chain(tmp_path / "source.onnx", 2).read_bytes()
    server.first = server.commit({"onnx/model.onnx": server.model, "config.json": b"{}"})
    im_new.env |= {"HF_ENDPOINT": server.url + "/", "no_proxy": "127.0.0.1"}
    im_new.home.mkdir()
    (im_new.home / "runtimes").symlink_to(CACHE / "home" / "runtimes")
    yield server
    server.close()


def cached(im):
    folder = im.home / "hub/maker/net/files"
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def layer_count(im, model=MODEL, **options):
    return len(im.json("graph", model, **options)["layers"])


def test_a_result_records_the_revision_and_its_command_needs_no_hub(im_new, hub):
    result = im_new.json("bench", MODEL, "--iterations", 2, "-o", "r.csv")
    pinned = f"hf:maker/net@{hub.first}/onnx/model.onnx"
    assert result["model"]["sha256"] == hashlib.sha256(hub.model).hexdigest()
    assert (result["model"]["revision"], result["model"]["path"]) == (hub.first, pinned)
    assert result["model"]["name"] == "net/onnx/model"
    assert pinned in (im_new.folder / "r.csv").read_text()
    hub.requests.clear()
    assert f"revision {hub.first[:7]}" in im_new(*result["command"].split()[1:]).stdout
    assert hub.requests == []


def test_a_branch_is_followed_and_only_what_changed_is_downloaded(im_new, hub, tmp_path):
    assert [layer_count(im_new), layer_count(im_new)] == [4, 4]
    second = hub.commit({"onnx/model.onnx": hub.model, "README.json": b"{}"})
    assert im_new.json("graph", MODEL)["model"]["revision"] == second
    assert len(hub.downloads()) == 1
    hub.commit({"onnx/model.onnx": models.chain(tmp_path / "new.onnx", 3).read_bytes()})
    hub.commit({"a b#é.onnx": models.relu(tmp_path / "pr.onnx").read_bytes()}, "refs/pr/7")
    assert layer_count(im_new) == 6
    assert layer_count(im_new, f"hf:maker/net@{hub.first}/onnx/model.onnx") == 4
    assert layer_count(im_new, "hf:maker/net@refs/pr/7/a b#é.onnx") == 1
    assert layer_count(im_new, "hf:maker/renamed/onnx/model.onnx") == 6


def test_external_weights_and_a_bin_come_along(im_new, hub, tmp_path):
    import onnx
    import openvino

    (folder := tmp_path / "upload").mkdir()
    openvino.save_model(openvino.Core().read_model(tmp_path / "source.onnx"), folder / "ir.xml")
    source = onnx.load(tmp_path / "source.onnx")
    onnx.save(source, folder / "big.onnx", save_as_external_data=True, location="big.onnx_data")
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    hub.commit({f"m/{name}": content for name, content in files.items()} | {"m/other.bin": b"x"})
    results = im_new.json("bench", "hf:maker/net/m/big.onnx", "hf:maker/net/m/ir.xml", "-niter", 1)
    assert [result["status"] for result in results] == ["ok", "ok"]
    assert cached(im_new) == files and len(files) == 4


@pytest.mark.parametrize(
    "words",
    [
        ["profile", "--iterations", 2],
        ["properties"],
        ["compare", "source.onnx", "--budget", 0.01],
        ["evaluate", "source.onnx"],
        ["tune", "--set", "graph_optimization_level=all", "--budget", 0.01],
    ],
    ids=lambda words: words[0],
)
def test_each_command_names_the_revision(im_new, hub, words):
    done = im_new.json(words[0], MODEL, *words[1:], "--threads", 1, "--runtime", "onnxruntime")
    assert f'"revision": "{hub.first}"' in json.dumps(done) and MODEL not in json.dumps(done)


@pytest.mark.parametrize("form", ["genai", "openvino"])
def test_a_language_model_brings_its_configuration(im_new, hub, tmp_path, form):
    folder = tmp_path / form
    getattr(decoder_models, form)(folder, tiny_llama.weights())
    files = {f"int4/{path.name}": path.read_bytes() for path in folder.iterdir()}
    hub.commit(files | {"int4/openvino_tokenizer.xml": b"", "fp32/model.onnx": b""})
    lengths = ["--prompt-tokens", 4, "--new-tokens", 3, "--iterations", 1, "--threads", 1]
    here, fetched = im_new.json("bench", folder, "hf:maker/net/int4", *lengths)
    assert fetched["generation"]["tokens"] == here["generation"]["tokens"]
    assert {f"int4/{name}" for name in cached(im_new)} == set(files)


def test_all_parts_of_a_split_file_come_along(im_new, hub):
    parts = {f"q4-0000{number}-of-00003.gguf": b"part %d" % number for number in [1, 2, 3]}
    hub.commit({f"q4/{name}": content for name, content in parts.items()})
    im_new("graph", "hf:maker/net/q4", status=1)
    assert cached(im_new) == parts


def test_a_repository_or_a_wrong_file_lists_the_models(im_new, hub):
    names = ["a.tflite", "ov/openvino_model.xml", "q-00001-of-00002.gguf", "z.litertlm"]
    others = ["ov/openvino_tokenizer.xml", "q-00002-of-00002.gguf", "x.bin", "../up.onnx"]
    others += ["mmproj-f16.gguf", "ov/openvino_model.bin"]
    hub.commit(dict.fromkeys(names + others, b"1234"))
    for model, status in [("hf:maker/net", 2), ("hf:maker/net/b.tflite", 1)]:
        lines = im_new("bench", model, status=status).stderr.splitlines()
        assert [line.split()[0] for line in lines[1:]] == [f"hf:maker/net/{n}" for n in names]
    assert [line.split()[1] for line in lines[1:]] == ["(4", "(8", "(8", "(4"]
    assert "has no model b.tflite" in lines[0] and hub.downloads() == []
    hub.commit({f"onnx/model_{number}.onnx": b"" for number in range(500)})
    assert "more; name a folder" in im_new("graph", "hf:maker/net/onnx/", status=2).stderr
    hub.commit({"model.safetensors": b""})
    for model in "hf:maker/net", "hf:maker/net/model.safetensors":
        assert "Export its weights" in im_new("graph", model, status=1).stderr
    assert hub.downloads() == []


@pytest.mark.parametrize(
    ("model", "status", "message"),
    [
        ("hf:maker/none/model.onnx", 1, "no public repository maker/none"),
        ("hf:maker/net@v9/onnx/model.onnx", 1, "has no revision 'v9'"),
        ("https://hf.co/maker/net/blob/main/a/m.onnx?download=1", 2, "as hf:maker/net/a/m.onnx\n"),
        ("https://huggingface.co/maker/net/tree/main2", 2, "as hf:maker/net@main2\n"),
        ("https://huggingface.co/maker/net", 2, "as hf:maker/net\n"),
        ("hf:net", 2, "not of the form"),
        ("hf:maker/net/../../model.onnx", 2, "not of the form"),
        ("hf:maker/../model.onnx", 2, "not of the form"),
    ],
)
def test_wrong_names(im_new, hub, model, status, message):
    assert message in im_new("graph", model, status=status).stderr


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((403, {"X-Error-Code": "GatedRepo"}), "is gated"),
        ((200, {}), "names no commit"),
        ((200, {"X-Repo-Commit": "../" * 13 + "a"}), "names no commit"),
        ((302, {"Location": "/again"}), "redirects more than"),
        ((503, {}), "HTTP 503"),
    ],
)
def test_wrong_answers(im_new, hub, refusal, message):
    hub.refusal = refusal
    assert message in im_new("graph", MODEL, status=1).stderr


def test_the_cache_serves_offline_and_when_the_hub_is_down(im_new, hub):
    offline = {"HF_HUB_OFFLINE": "true"}
    assert "HF_HUB_OFFLINE" in im_new("graph", MODEL, env=offline, status=1).stderr
    assert hub.requests == []
    im_new("graph", MODEL)
    hub.requests.clear()
    assert layer_count(im_new, env=offline) == 4 and hub.requests == []
    hub.refusal = (503, {})
    assert f"Using revision {hub.first[:7]} from the cache" in im_new("graph", MODEL).stderr


def test_a_damaged_copy_is_never_used(im_new, hub):
    im_new("graph", MODEL)
    next(im_new.home.glob("hub/**/model.onnx")).write_bytes(hub.model[:-1] + b"?")
    assert "damaged" in im_new("graph", MODEL, env={"HF_HUB_OFFLINE": "1"}, status=1).stderr
    im_new("graph", MODEL)
    assert cached(im_new)["model.onnx"] == hub.model


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_is_not_used_and_goes_on(im_new, hub, ranges):
    hub.spoil, hub.ranges = lambda body: body[:1000], ranges
    said = im_new("graph", MODEL, status=1).stderr
    assert "goes on from" in said and "Signature" not in said and cached(im_new) == {}
    im_new("graph", MODEL, env={"HF_HUB_OFFLINE": "1"}, status=1)
    hub.spoil = lambda body: body
    im_new("graph", MODEL)
    assert [asked for _, asked in hub.downloads()] == [None, "bytes=1000-"]
    assert cached(im_new)["model.onnx"] == hub.model


def test_a_download_with_wrong_bytes_is_discarded(im_new, hub):
    hub.spoil = lambda body: body[:-1] + b"?"
    assert "checksum" in im_new("graph", MODEL, status=1).stderr
    assert [path for path in im_new.home.glob("hub/**/*") if path.is_file()] == []


@pytest.mark.parametrize("announced", [True, False])
def test_a_full_disk(im_new, hub, announced):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("namespaces are not allowed")
    hub.commit({"onnx/model.onnx": hub.model * 20})
    hub.sizes = announced
    script = 'mount -t tmpfs -o size=64k none "$INFERMETER_HOME"; "$@"; s=$?;'
    script += 'find "$INFERMETER_HOME" -type f; exit $s'
    im_new.prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    done = im_new("graph", MODEL, status=1)
    assert ("no space for" if announced else "No space left") in done.stderr
    assert "INFERMETER_HOME" in done.stderr and done.stdout == ""


def test_the_token_goes_to_the_hub_alone(im_new, hub, tmp_path):
    hub.token = TOKEN
    hub.commit({"m.onnx": scripted.model(tmp_path / "m.onnx").read_bytes()})
    model, runtime = "hf:maker/renamed/m.onnx", scripted.runtime(tmp_path, f"load warn <{TOKEN}>")
    assert "set HF_TOKEN" in im_new("graph", model, status=1).stderr
    said = im_new("graph", model, env={"HF_TOKEN": "hf_wrong"}, status=1).stderr
    assert "refuses HF_TOKEN" in said and "hf_wrong" not in said
    im_new("graph", model, env={"HF_TOKEN": "hf_a\nX-Other: b"}, status=2)
    hub.requests.clear()
    words = ["bench", model, "--runtime", runtime, "-niter", 1, "--format", "json", "-v"]
    done = im_new(*words, env={"HF_TOKEN": TOKEN + "\n"})
    assert "<***>" in json.loads(done.stdout)["log"] and TOKEN not in done.stdout + done.stderr
    sent = {(server, headers.get("Authorization")) for server, _, _, headers in hub.requests}
    assert sent == {("hub", f"Bearer {TOKEN}"), ("storage", None)}
    kept = [path.read_bytes() for path in im_new.home.glob("hub/**/*") if path.is_file()]
    assert kept and not any(TOKEN.encode() in content for content in kept)


def test_ctrl_c_ends_curl_whose_command_line_has_no_token(im_new, hub):
    hub.spoil, hub.stall = lambda body: body[:1000], threading.Event()
    with im_new.start("graph", MODEL, env={"HF_TOKEN": TOKEN}) as process:
        while not any(path.stat().st_size for path in im_new.home.glob("hub/*/*/partial/*")):
            assert process.poll() is None
            time.sleep(0.01)
        child = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        words = Path(f"/proc/{child}/cmdline").read_text()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    hub.stall.set()
    assert words.startswith("curl") and TOKEN not in words
    assert not Path(f"/proc/{child}").exists() and cached(im_new) == {}


def test_two_commands_share_one_download(im_new, hub):
    processes = [im_new.start("graph", MODEL) for _ in range(2)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [
        ("", 0)
    ] * 2
    assert len(hub.downloads()) == 1


def test_progress_shows_on_a_terminal(im_new, hub):
    assert " kB, onnx/model.onnx" in on_terminal(im_new, "graph", MODEL)


def test_an_experiment_downloads_when_it_runs(im_new, hub):
    experiments.write(im_new.folder, models=[MODEL], run=experiments.sweep(2), package={})
    im_new("all", *experiments.CONFIG, "--dry-run")
    assert hub.requests == []
    im_new("all", *experiments.CONFIG)
    records = experiments.records(im_new.folder)
    assert [record["model_xml"] for record in records] == [
        MODEL.replace("t/", f"t@{hub.first}/")
    ] * 2
    assert len([path for _, _, path, _ in hub.requests if "/main/" in path]) == 1


def test_fuzz(tmp_path):
    seeds = [
        "hf:maker/net@refs/pr/1/q/m-00001-of-00002.gguf",
        "hf:maker/net@a%2Fb/onnx/",
        json.dumps({"siblings": [{"rfilename": name, "size": 2**62} for name in LISTED]}),
        "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 206\r\nContent-Length: 4\r\nETag: x\r\n\r\nbody",
        json.dumps({"siblings": [{"rfilename": "onnx/m.onnx", "size": 4}, {"rfilename": "a.xml"}]}),
    ]
    for number, seed in enumerate(seeds):
        (tmp_path / str(number)).write_text(seed)
    fuzz("hub", [tmp_path / str(number) for number in range(len(seeds))], runs=1000)
