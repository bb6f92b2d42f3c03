"""Reading what llama-bench prints."""

import csv
import io
import json
import shlex
import subprocess

import llamacpp
import pytest
from gguf_models import llama
from harness import fuzz
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

BASE = {
    "build_commit": "3469684",
    "build_number": 9222,
    "cpu_info": "Some CPU, 8 cores",
    "gpu_info": "",
    "backends": "CPU",
    "model_filename": "C:\\my models\\small.gguf",
    "model_type": "llama 1B Q4_0",
    "n_batch": 2048,
    "n_ubatch": 256,
    "n_threads": 4,
    "type_k": "q8_0",
    "type_v": "f16",
    "n_gpu_layers": 99,
    "no_kv_offload": False,
    "flash_attn": 1,
    "n_prompt": 0,
    "n_gen": 0,
    "n_depth": 0,
    "test_time": "2026-05-01T10:00:00Z",
    "avg_ns": 2000000000,
    "avg_ts": 0,
    "stddev_ts": 0.25,
}
TESTS = [
    BASE | {"n_prompt": 512, "avg_ts": 256.5},
    BASE | {"n_gen": 128, "n_depth": 1024, "avg_ts": 64.125},
    BASE | {"n_prompt": 512, "n_gen": 128, "avg_ts": 320.75},
]
MARKDOWN = """ggml_cuda_init: found 1 CUDA devices:
  Device 0: Some GPU, compute capability 8.6, VMM: yes
| model         |     size |  params | backend | ngl | fa | mmap |          test |            t/s |
| ------------- | -------: | ------: | ------- | --: | -: | ---: | ------------: | -------------: |
llama-bench: benchmark 1/2: starting
| llama 7B Q4_0 | 3.56 GiB |  6.74 B | CUDA    |  20 |  1 |    0 |        pp 512 | 2368.80 ± 93.24 |
| llama 7B Q4_0 | 3.56 GiB |  6.74 B | CUDA    |   0 |  1 |    1 | tg128 @ d4096 |   13.45 ± 0.93 |

build: 3469684 (1275)
"""


def as_csv(tests, separator=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, tests[0], delimiter=separator, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    for test in tests:
        rates = {key: str(test[key]).replace(".", ",") for key in ("avg_ts", "stddev_ts")}
        writer.writerow(test | (rates if separator == ";" else {}))
    return out.getvalue()


def read(im, text, encoding="utf-8"):
    (im.folder / "out.txt").write_bytes(text.encode(encoding))
    return im.json("import", "out.txt")


def gist(result):
    keys = ["prompt_tokens", "new_tokens", "depth", "prefill_tokens_per_s", "decode_tokens_per_s"]
    return [result["generation"].get(key) for key in keys]


FORMS = {
    "json": json.dumps(TESTS, indent=2),
    "crashed": "load_backend: loaded {CPU}\n" + json.dumps(TESTS, indent=2)[:-1] + "Aborted\n",
    "jsonl": "".join(json.dumps(test) + "\n" for test in TESTS),
    "csv": as_csv(TESTS),
    "joined": as_csv(TESTS[:1]) + "  Device 0: Some GPU, VMM: yes\n" + as_csv(TESTS[1:]),
    "spreadsheet": "Results\n\n" + as_csv(TESTS, ";"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_test_becomes_the_request_that_makes_the_same_calls(im, form):
    results = read(im, FORMS[form])
    assert [gist(result) for result in results] == [
        [512, 1, 0, 256.5, None],
        [1, 128, 1024, None, 64.125],
        [512, 129, 0, None, None],
    ]
    assert results[2]["tokens_per_s"] == {"mean": 320.75, "stddev": 0.25}
    first = results[0]
    assert first["generation"]["ttft_ms"] == first["latency_ms"]["mean"] == 2000
    assert (first["model"]["name"], first["runtime"]["version"]) == ("small", "9222")
    assert shlex.split(first["command"])[2] == BASE["model_filename"]
    assert first["settings"]["requested"] == {
        "prompt_tokens": 512,
        "new_tokens": 1,
        "threads": 4,
        "ubatch": 256,
        "cache_type": "q8_0/f16",
        "flash_attention": "on",
    }


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (MARKDOWN, "utf-8"),
        (MARKDOWN.replace("\n", "\r\n").replace("±", "┬▒"), "utf-16"),
        (MARKDOWN, "cp1252"),
        (
            "".join(f"2026-05-01T10:00:0{n}Z {x}\n" for n, x in enumerate(MARKDOWN.split("\n"))),
            "utf-8",
        ),
        (MARKDOWN.replace("\n| ", "\n").replace(" |\n", "\n").replace(" | ", "\t"), "utf-8"),
    ],
    ids=["plain", "powershell", "latin", "stamped", "pasted"],
)
def test_markdown(im, text, encoding):
    first, second = read(im, text, encoding)
    assert [gist(first), gist(second)] == [[512, 1, 0, 2368.8, None], [1, 128, 4096, None, 13.45]]
    assert (first["model"]["name"], first["runtime"]["version"]) == ("llama 7B Q4_0", "1275")
    assert first["tokens_per_s"]["stddev"] == 93.24 and first["source"]["line"] == 6
    lengths = {"prompt_tokens": 512, "new_tokens": 1}
    chosen = {"device": "GPU", "gpu_layers": 20, "flash_attention": "on", "use_mmap": 0}
    assert first["settings"]["requested"] == lengths | chosen
    assert second["settings"]["effective"]["device"] == "CPU"


@pytest.mark.parametrize(("build", "flash"), [(1275, "off"), (12359, None), (1, None)])
def test_markdown_without_flash_attention_has_the_default_of_its_build(im, build, flash):
    (result,) = read(im, f"| model | test | t/s |\n| m | tg8 | 5 ± 1 |\nbuild: ab12 ({build})\n")
    assert result["settings"]["requested"].get("flash_attention") == flash


def test_a_sweep_of_a_setting_that_we_lack_gives_cases_and_not_repeats(im):
    swept = [TESTS[0] | {"novel": mode, "steady": 1} for mode in ("a", "b", "a")]
    requested = [result["settings"]["requested"] for result in read(im, json.dumps(swept))]
    assert [one["novel"] for one in requested] == ["a", "b", "a"] and "steady" not in requested[0]
    (alone,) = read(im, json.dumps([TESTS[0] | {"no_kv_offload": True}]))
    assert alone["settings"]["requested"]["no_kv_offload"] == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (FORMS["json"][:-40], "out.txt:50: this test is cut short"),
        (FORMS["csv"][:-12], "out.txt:4: the row is cut short"),
        (MARKDOWN[: MARKDOWN.index("3.45")], "out.txt:7: the row is cut short"),
        (MARKDOWN.replace("pp 512", "fast"), "out.txt:6: the test 'fast'"),
        (FORMS["csv"].replace("64.125", "quick"), "out.txt:3: avg_ts: 'quick' is not a number"),
        (FORMS["csv"].replace("256.5", "0"), "out.txt:2: the test has no rate"),
        (FORMS["csv"].replace('"512"', '"-3"'), "n_prompt: -3 is out of range"),
        (MARKDOWN[: MARKDOWN.index("llama-bench")], "no result found"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_damage_is_named_by_its_line(im, text, said):
    (im.folder / "out.txt").write_text(text)
    assert said in im("import", "out.txt", status=1).stderr


@settings(
    max_examples=8,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(st.tuples(st.integers(1, 10**6), st.integers(1, 10**9)), min_size=1, max_size=5),
    name=st.text("ab ,;|'\"é$", min_size=1),
    separator=st.sampled_from(",\t"),
)
def test_csv_and_json_agree(im, rows, name, separator):
    named = BASE | {"model_filename": f"m{name}.gguf"}
    tests = [named | {"n_gen": count, "avg_ts": rate / 1000} for count, rate in rows]
    texts = json.dumps(tests), as_csv(tests, separator)
    seen = [[(gist(one), one["command"]) for one in read(im, text)] for text in texts]
    assert seen[0] == seen[1] and [one[4] for one, _ in seen[0]] == [r / 1000 for _, r in rows]


@pytest.mark.parametrize("build", [llamacpp.OLD, llamacpp.NEW])
def test_real_output_is_read_and_its_command_measures_the_same_case(im, tmp_path, build):
    program = llamacpp.environment(build) / "bin" / "llama-bench"
    tests = ["-m", llama(tmp_path / "m.gguf"), "-p", "16", "-n", "4", "-d", "8", "-t", "1"]

    def run(*forms):
        done = subprocess.run([program, *tests, *forms], capture_output=True, text=True, check=True)
        return done.stdout, done.stderr

    as_json, as_table = run("-o", "json", "-oe", "md")
    rates = [test["avg_ts"] for test in json.loads(as_json)]
    for text in (as_table, as_json):
        prefill, decode = map(gist, read(im, text))
        assert [prefill[3], decode[4]] == pytest.approx(rates, abs=0.0051)
    assert [gist(one)[:3] for one in read(im, run("-o", "csv")[0])] == [[16, 1, 8], [1, 4, 8]]

    theirs = read(im, as_json)[1]
    assert theirs["iterations"] == 5 and theirs["latency_ms"]["median"] > 0
    words = shlex.split(theirs["command"])[1:]
    im(*words, *llamacpp.runtime(build), "--iterations", 2, "-o", "ours.json")
    assert len(im.json("diff", "out.txt", "ours.json")["cases"]) == 1
    shown = im("report", "out.txt", "-o", "page.html").stdout
    assert "Decode tokens/s" in shown
    assert "Items/s" not in shown + (im.folder / "page.html").read_text()


def test_fuzz(tmp_path):
    seeds = {name: FORMS[name] for name in ("jsonl", "csv", "spreadsheet")} | {"md": MARKDOWN}
    for name, text in seeds.items():
        (tmp_path / name).write_text(text)
    fuzz("llama_bench", [tmp_path / name for name in seeds], 1000)
