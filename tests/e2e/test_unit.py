"""Runs the cmocka programs, so that one command and one count cover every test."""

import subprocess

import pytest
from harness import BUILD, ROOT

NAMES = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("*.c"))


@pytest.mark.parametrize("name", NAMES)
def test_unit_program(name, im_new):
    done = subprocess.run(
        [BUILD / "unit" / name],
        cwd=im_new.folder,
        env=im_new.env,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[  PASSED  ]" in done.stdout + done.stderr
