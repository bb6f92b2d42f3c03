"""The installed tree: it can be moved, and has the links, the man page and the completions."""

import os
import subprocess

import pytest
from harness import CACHE, PLAIN_BUILD, Program


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    command = ["cmake", "--install", PLAIN_BUILD, "--prefix", folder / "first"]
    subprocess.run(command, check=True, capture_output=True)
    return (folder / "first").rename(folder / "moved here")


def output_of(prefix, *command):
    env = os.environ | {"PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}
    done = subprocess.run(command, env=env, cwd=prefix, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_moved_tree_runs_the_main_job(prefix, tmp_path, scratch):
    installed = Program(prefix / "bin", tmp_path, CACHE / "home", TMPDIR=scratch)
    assert installed.json("bench", "builtin:mobileone-s0", "--iterations", 2)["iterations"] == 2


def test_the_links_act_as_the_old_tools(prefix):
    assert "-iterations" in output_of(prefix, "vpu_profile", "-h")
    assert "list-devices" in output_of(prefix, "ovmobilebench", "--help")


def test_the_man_page_is_valid_and_has_every_option(prefix):
    page = prefix / "share/man/man1/infermeter.1"
    shown = output_of(prefix, "groff", "-man", "-ww", "-k", "-Tutf8", "-P-cbou", "-rHY=0", page)
    for command in output_of(prefix, "infermeter", "__complete", "").split():
        flags = output_of(prefix, "infermeter", "__complete", command, "--").split()
        assert [flag for flag in flags if flag != ":files" and flag not in shown] == []


def test_fish_completion(prefix):
    script = "source share/fish/vendor_completions.d/infermeter.fish; complete -C $argv[1]"
    fish = ["fish", "--no-config", "-c", script]
    assert output_of(prefix, *fish, "infermeter bench --thr").split() == ["--threads"]
    assert output_of(prefix, *fish, "infermeter bench --api ").split() == ["async", "sync"]
    assert output_of(prefix, *fish, "infermeter graph sh").split() == ["share/"]


def test_zsh_completion(prefix):
    script = """
        zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell 'fpath=($PWD/share/zsh/vendor-completions $fpath)'
        zpty -w shell 'autoload compinit; compinit -u -D'
        zpty -w shell $'infermeter ben\\t--thr\\t2 --api as\\t sh\\t\\C-a print -l \\C-e; exit'
        zpty -r shell"""
    shown = output_of(prefix, "zsh", "-f", "-c", script).split()
    assert shown[-6:] == ["bench", "--threads", "2", "--api", "async", "share"]
