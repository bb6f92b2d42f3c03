"""The manual: its `sh` examples run, and its links lead somewhere."""

import re
import subprocess

import pytest
from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=name_of)
def test_examples_run_as_written(im_plain, page):
    done = subprocess.run(
        ["bash", "-exo", "pipefail", "-c", "".join(blocks(page, "sh"))],
        cwd=im_plain.folder,
        env=im_plain.env | {"PATH": f"{im_plain.path.parent}:{im_plain.env['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_examples_that_need_more_use_real_commands_and_flags(im_plain, page):
    commands = im_plain("__complete", "").stdout.split()
    for block in blocks(page, "console"):
        lines = block.replace("\\\n", " ")
        for command, rest in re.findall(
            r"^\$ infermeter ([a-z]\S*)([^|#\n]*)", lines, re.MULTILINE
        ):
            assert command in commands
            known = im_plain("__complete", command, "--").stdout.split()
            if command != "vpu_profile":
                assert set(re.findall(r" (--[a-z-]+)", rest)) <= set(known), rest


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), anchor


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/(\S+\.md)\)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}
