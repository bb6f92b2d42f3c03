import json
import shutil
import tempfile

import pytest
from harness import BUILD, CACHE, CORPUS, PLAIN_BUILD, Program
from hypothesis import settings
from rigs import rig, shared_rig  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def scratch():
    """A TMPDIR for one test, and so its own local lock. Short, as sockets go there."""
    folder = tempfile.mkdtemp(prefix="im")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def im(tmp_path, scratch):
    """The sanitized program, in a home where scripts/test has installed the runtimes."""
    return Program(BUILD, tmp_path, CACHE / "home", TMPDIR=scratch)


@pytest.fixture
def im_plain(tmp_path, scratch):
    """The same, built as users get it."""
    return Program(PLAIN_BUILD, tmp_path, CACHE / "home", TMPDIR=scratch)


@pytest.fixture
def im_new(tmp_path, scratch):
    """The sanitized program with an empty home."""
    return Program(BUILD, tmp_path, tmp_path / "home", TMPDIR=scratch)


@pytest.fixture(scope="session")
def corpus():
    if not (CORPUS / "truth.json").exists():
        pytest.skip("no corpus of public models: set IM_TEST_CORPUS")
    return CORPUS


@pytest.fixture(scope="session")
def truth(corpus):
    return json.loads((corpus / "truth.json").read_text())


@pytest.fixture(scope="session")
def minilm():
    """all-MiniLM-L6-v2 as ONNX, if scripts/setup could download it."""
    path = CACHE / "models" / "minilm" / "onnx" / "model.onnx"
    if not path.exists():
        pytest.skip("all-MiniLM-L6-v2 could not be downloaded")
    return path


def pytest_unconfigure(config):
    """Ends the output with one plain count."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        count = {key: len(reports) for key, reports in reporter.stats.items()}.get
        failed = count("failed", 0) + count("error", 0)
        print(f"{count('passed', 0)} passed, {failed} failed, {count('skipped', 0)} skipped")
