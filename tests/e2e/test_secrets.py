"""What may be a secret reaches no output, and still tells cases apart."""

import json
import zipfile

import experiments
import pytest
import scripted

SECRET = "hunter2-Zq81"
VARIABLES = [
    f"--env=https_proxy=http://user:{SECRET}@proxy.example:3128",
    f"--env=DB_PASS={SECRET}",
    f"--env=GITHUB_PAT={SECRET}",
    f"--env=Authorization=Bearer {SECRET}",
    f"--env=PLAIN_NAME={SECRET}",
    f"--env=OMP_TOKEN={SECRET}",
]
PROPERTIES = [
    f"--set=x_token={SECRET}",
    f"--set=url=https://me:{SECRET}@models.example/m?api_key={SECRET}",
    f"--set=options={{url:https://models.example/m,api_key:{SECRET}}}",
]


def everything_in(folder, *runs):
    """All that was printed or written, but for the files that the test wrote."""
    texts = [(run.stdout + run.stderr).encode() for run in runs]
    for path in folder.rglob("*"):
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as book:
                texts += map(book.read, book.namelist())
        elif path.is_file() and path.suffix not in (".onnx", ".yaml"):
            texts.append(path.read_bytes())
    return b"\n".join(texts)


@pytest.fixture
def case(tmp_path):
    """A runtime that repeats the secret, as one does in a message about its settings."""
    model = scripted.model(tmp_path / "m.onnx", f"load warn cannot use {SECRET}")
    return [model, "--runtime", scripted.runtime(tmp_path), "--iterations", 3]


def test_no_output_holds_a_secret(im, tmp_path, case):
    files = [f"--output=r.{extension}" for extension in ("json", "csv", "html", "xlsx", "md")]
    done = im("bench", *case, *VARIABLES, *files, "--verbose", "--trace-link")
    assert "cannot use ***" in json.loads((tmp_path / "r.json").read_text())["log"]
    # The runtime refuses these, and the failed result holds them as they were asked for.
    refused = im("bench", *case, *PROPERTIES, "--format", "json", "-v", "--trace-link", status=1)
    assert "x_token=***" in refused.stdout and "@models.example" in refused.stdout
    assert SECRET.encode() not in everything_in(tmp_path, done, refused)


@pytest.mark.parametrize("flag", ["--set", "--env"])
def test_a_url_without_its_name_is_refused(im, case, flag):
    url = f"https://me:{SECRET}@models.example/m?token={SECRET}"
    said = im("bench", *case, flag, url, status=2).stderr
    assert "not of the form NAME=VALUE" in said and SECRET not in said


def test_varied_secrets_are_hidden_and_stay_two_sides(im, tmp_path, case):
    words = ["--vary", f"env=HF_TOKEN={SECRET},{SECRET}2==", "--budget", "1ms", "--rounds", 2]
    scripted.model(case[0])
    done = im("compare", *case, *words, "-o", "c.json", "-o", "c.html", "-o", "c.csv")
    document = json.loads((tmp_path / "c.json").read_text())
    assert document["baseline"]["case_id"] != document["candidates"][0]["result"]["case_id"]
    assert SECRET.encode() not in everything_in(tmp_path, done)


def test_no_store_or_sink_holds_a_secret(im, tmp_path):
    device = {"env_vars": {"SITE": "${CI_SECRET_LICENSE}"}}
    sinks = {"sinks": [f"out/r.{extension}" for extension in ("json", "csv", "html", "xlsx")]}
    experiments.write_scripted(tmp_path, f"load warn {SECRET}", device=device, report=sinks)
    env = {"CI_SECRET_LICENSE": SECRET}
    runs = [im(command, *experiments.CONFIG, "-v", env=env) for command in ("plan", "all")]
    assert b"SITE=***" in everything_in(tmp_path) and SECRET.encode() not in everything_in(
        tmp_path, *runs
    )


def test_what_is_plainly_harmless_is_shown(im, case):
    harmless = ["MAX_TOKENS=512", "OMP_PROC_BIND=spread", "USE_CACHE=true"]
    result = im.json("bench", *case, *(f"--env={pair}" for pair in harmless))
    assert result["settings"]["requested"]["env"] == harmless
