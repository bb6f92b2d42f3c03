"""Experiments on the rig's phones and boards, and over many hosts with the real GNU parallel."""

import json
import re
import shutil

import pytest
import rigs
import scripted
from experiments import CONFIG, STORE, files_below, query, records, write, write_scripted
from harness import PLAIN_BUILD
from rigs import wait_until

TWO_CASES = {"matrix": {"niter": [3], "threads": [1, 2]}}


def board(number, **keys):
    return {"kind": "linux_ssh", "host": f"board{number}"} | keys


def test_mixed_targets_run_at_the_same_time_and_are_left_as_they_were(im, rig, tmp_path):
    password = {"host": "127.0.0.1", "port": 2202, "user": "bench", "password": "${SECRET}"}
    # Each waits at its start until all have started, which only threads can do.
    gate = {"setup_commands": "touch started; until [ -e go ]; do sleep 0.05; done; rm go started"}
    device = [
        {"kind": "local"},
        gate,
        board(1, push_dir="/home/bench/my 模型 it's") | gate,
        {"type": "linux_ssh", "push_dir": "/home/bench/lab"} | password | gate,
    ]
    write_scripted(
        tmp_path, device=device, run=TWO_CASES, report={"artifacts": {"save_logs": True}}
    )
    folders = [phone.path("/data/local/tmp/ovmobilebench") for phone in (rig.phone1, rig.phone2)]
    folders += [rig.board1.path(device[2]["push_dir"]), rig.board2.path("/home/bench/lab")]
    with rig.enter(im).start("all", *CONFIG, "-v", env={"SECRET": rig.password}) as process:
        wait_until(lambda: process.poll() or all((f / "started").exists() for f in folders))
        quieted = rig.phone2.changed()
        for folder in folders:
            (folder / "go").touch()
        said = "".join(process.communicate())
    assert process.returncode == 0, said
    assert any("animation" in name for name in quieted)
    serials = ["local", rig.phone1.address, rig.phone2.address, "board1:22", "bench@127.0.0.1:2202"]
    found = records(tmp_path)
    assert [(r["device_serial"], r["threads"]) for r in found] == [
        (s, t) for s in serials for t in (1, 2)
    ]
    assert found[2]["device_info"]["android_version"] and found[8]["device_info"]["port"] == 2202
    assert (
        query(tmp_path / STORE, "SELECT target FROM measurements WHERE number > 8")
        == [("local",)] * 2
    )
    assert all((folder / "ovbundle_r1/models/m.onnx").exists() for folder in folders)
    assert not any(machine.changed() or machine.runners() for machine in rig.machines.values())
    assert rig.password not in said
    secret = rig.password.encode()
    assert not [n for n in files_below(tmp_path) if secret in (tmp_path / n).read_bytes()]


def test_a_lost_device_costs_only_itself(im, rig, tmp_path):
    stall = {"IM_SCRIPT": "run threads=2 once /tmp/stalled hang"}
    device = [board(1), board(2, env_vars=stall), {"serials": ["absent"]}]
    write_scripted(tmp_path, device=device, run={"matrix": {"niter": [3], "threads": [1, 2, 3]}})
    there = rig.enter(im)
    with there.start("all", *CONFIG) as process:
        wait_until(lambda: process.poll() or rig.board2.path("/tmp/stalled").exists())
        rig.board2.unplug()
        shown, said = process.communicate()
    assert process.returncode == 1 and "[FAIL] report: 9 runs, 5 failed" in shown, said
    assert [r["returncode"] for r in records(tmp_path)] == [0, 0, 0, 0, 1, 1, 1, 1, 1]
    rig.board2.plug()
    write_scripted(
        tmp_path, device=device[:2], run={"matrix": {"niter": [3], "threads": [1, 2, 3]}}
    )
    assert "6 runs (4 done earlier)" in there("all", *CONFIG, "--resume").stdout


def test_the_only_device_stays_in_the_report_when_it_cannot_be_reached(im, rig, tmp_path):
    # The rig's key would be accepted, but a password takes its place.
    write_scripted(tmp_path, device=board(2, password="hunter2"))
    assert "[FAIL] deploy" in rig.enter(im)("all", *CONFIG, status=1).stdout
    (record,) = records(tmp_path)
    assert (record["device_serial"], record["returncode"]) == ("board2:22", 1)
    assert "the password" in record["error"] and "hunter2" not in str(record)


def test_resuming_keeps_a_phone_that_has_been_unplugged(im, rig, tmp_path):
    there = rig.enter(im)
    write_scripted(tmp_path, device={"kind": "android"})
    there("all", *CONFIG)
    before = records(tmp_path)
    rig.phone1.unplug()
    rig.run("adb", "disconnect", rig.phone1.address)
    there("all", *CONFIG, "--resume")
    assert records(tmp_path) == before
    write_scripted(tmp_path, device={"kind": "android"}, run={"repeats": 2})
    # The repeat that never reached the phone belongs to the same case as the one that did.
    assert "2 cases" in there("all", *CONFIG, "--resume", status=1).stdout
    assert [(r["repeats"], r["failed_repeats"]) for r in records(tmp_path)] == [(2, 1), (2, 0)]


@pytest.mark.parametrize("push_dir", ["/", "/home/bench", "~"])
def test_a_push_dir_is_never_emptied(im, rig, tmp_path, push_dir):
    rig.board2.write("/home/bench/thesis.txt", "years of work")
    before = (
        set(files_below(rig.board2.path("/home/bench/.ssh"))),
        rig.board2.shell("ls /etc /bin/"),
    )
    write_scripted(tmp_path, device=board(2, push_dir=push_dir))
    rig.enter(im)("all", *CONFIG, status=None)
    assert rig.board2.path("/home/bench/thesis.txt").read_text() == "years of work\n"
    assert before == (
        set(files_below(rig.board2.path("/home/bench/.ssh"))),
        rig.board2.shell("ls /etc /bin/"),
    )


def test_devices_are_listed_with_checked_states(im, rig, tmp_path):
    there = rig.enter(im)
    assert there("list-devices").stdout == "127.0.0.1:7001 [device]\n127.0.0.1:7002 [device]\n"
    (tmp_path / ".ssh").mkdir()
    assert there("list-ssh-devices", env={"HOME": str(tmp_path)}).stdout == ""
    (tmp_path / ".ssh/config").write_text("Host board1\n")
    assert there("list-ssh-devices", env={"HOME": str(tmp_path)}).stdout == "board1 [reachable]\n"
    write(tmp_path, device=[board(2), board(1, port=2299)])
    shown = there("list-ssh-devices", *CONFIG).stdout
    assert shown == "board2 [reachable]\nboard1:2299 [unreachable]\n"


def test_shards_merge_into_the_whole_and_name_what_is_missing(im, tmp_path):
    write_scripted(tmp_path, models=[{"name": n, "path": "m.onnx"} for n in "abc"], run=TWO_CASES)
    ids = im("plan", *CONFIG, "--shards").stdout.split()
    assert ids == ["a-on-local", "b-on-local", "c-on-local"]
    first = {"id": ids[0], "class": "local", "model": "a", "cases": 2, "runs": 2}
    assert im.json("plan", *CONFIG, "--shards")["shards"][0] == first
    assert "neither an id" in im("run", *CONFIG, "--shard", "4", status=2).stderr
    im("run", *CONFIG, "--shard", ids[2])
    im("run", *CONFIG, "--shard", "1")
    assert "missing: shard b-on-local" in im("merge", *CONFIG, status=1).stderr
    im("all", *CONFIG, "--shard", ids[1], "--store", "elsewhere/b.db")
    assert "2 new results" in im("merge", "artifacts/r1/shards", "elsewhere", "-o", STORE).stdout
    assert "0 new results" in im("merge", *CONFIG).stdout
    im("report", *CONFIG)
    assert [(r["model_name"], r["threads"]) for r in records(tmp_path)] == [
        (m, t) for m in "abc" for t in (1, 2)
    ]

    im("run", *CONFIG, "--shard", "1", "--series", "tuesday")
    assert "6 runs, 4 missing" in im("merge", *CONFIG, status=1).stdout


def test_a_gate_does_not_pass_with_a_shard_missing_or_run_with_other_options(im, tmp_path):
    sections = {"models": [{"name": n, "path": "m.onnx"} for n in "ab"]}
    write_scripted(tmp_path, **sections)
    im("all", *CONFIG, "--store", "old.db")
    sections["report"] = {"comparison": {"baseline_path": "old.db", "allow_undecided": True}}
    write_scripted(tmp_path, **sections, run={"options": {"seed": 5}})
    im("run", *CONFIG, "--shard", "2")
    write_scripted(tmp_path, **sections)
    im("run", *CONFIG, "--shard", "1")
    assert "missing: shard b-on-local" in im("merge", *CONFIG, status=1).stderr
    assert "missing: shard b-on-local" in im("report", *CONFIG, status=1).stderr
    im("run", *CONFIG, "--shard", "2")
    im("merge", *CONFIG)
    im("report", *CONFIG)


@pytest.mark.parametrize("changed", ["model", "runtime"])
def test_merging_fills_in_no_stale_shard(im, tmp_path, changed):
    scripted.model(tmp_path / "b.onnx")
    write_scripted(tmp_path, models=["m.onnx", "b.onnx"])
    for shard in "121":
        im("run", *CONFIG, "--shard", shard)
    im("merge", *CONFIG)
    if changed == "model":
        scripted.model(tmp_path / "b.onnx", "run sleep 1")
    else:
        scripted.runtime(tmp_path, "run sleep 1")
    im("run", *CONFIG, "--shard", "1", "--resume")
    assert "missing: shard b-on-local" in im("merge", *CONFIG, status=1).stderr
    assert query(tmp_path / STORE, "SELECT model FROM cases") == [("m",)]
    im("run", *CONFIG, "--shard", "2", "--resume")
    assert "has 2 runs" in im("merge", *CONFIG).stdout


def test_resuming_on_another_machine_measures_anew(im, rig, tmp_path):
    there = rig.enter(im)
    for number, expected in ((1, 1), (1, 1), (2, 2)):
        write_scripted(tmp_path, device=board(number, name="pi"))
        there("run", *CONFIG, "--resume")
        assert query(tmp_path / STORE, "SELECT count(*) FROM results") == [(expected,)]


def test_a_shard_takes_a_free_device_of_its_class(im, rig, tmp_path):
    serials = ["absent", rig.phone1.address, rig.phone2.address]
    scripted.model(tmp_path / "slow.onnx", "run note /data/local/tmp/busy; run hang")
    write_scripted(
        tmp_path,
        device={"kind": "android", "class": "pixel", "serials": serials},
        models=["slow.onnx", "m.onnx"],
    )
    there = rig.enter(im)
    with there.start("run", *CONFIG, "--shard", "slow-on-pixel") as holder:
        try:
            wait_until(rig.phone1.path("/data/local/tmp/busy").exists)
            there("run", *CONFIG, "--shard", "m-on-pixel")
        finally:
            holder.terminate()
    store = tmp_path / "artifacts/r1/shards/m-on-pixel.db"
    assert query(store, "SELECT target, status FROM latest") == [(rig.phone2.address, "ok")]


@pytest.fixture
def lab(tmp_path_factory):
    """Two hosts, board1 and board3, with the program in their homes."""
    try:
        rig = rigs.Rig(tmp_path_factory.mktemp("lab"), phones=0, boards=3)
    except rigs.UnavailableError as error:
        pytest.skip(f"the rigs do not start here: {error}")
    for host in (rig.board1, rig.board3):
        for name in ("infermeter", "infermeter-runner"):
            shutil.copy(PLAIN_BUILD / name, host.path("/home/bench"))
    yield rig
    rig.close()


def test_parallel_retries_the_shards_of_a_lost_host(im, lab, tmp_path):
    for host, script in ((lab.board1, ""), (lab.board3, "run note /tmp/stalled; run hang")):
        scripted.runtime(host.path("/home/bench"), script)
    (tmp_path / "my models").mkdir()
    for name in ("a {} {= die =}", "b it's", "c"):
        scripted.model(tmp_path / f"my models/{name}.onnx")
    write(
        tmp_path,
        project={"run_id": "r${NUMBER}"},
        runtimes=["/home/bench/scripted"],
        models={"directories": "my models"},
        run=TWO_CASES,
        hosts=["board3", {"host": "127.0.0.1", "port": 2201}, {"host": "board1", "port": 2299}],
    )
    there = lab.enter(im)
    there.env |= {"NUMBER": "1", "PARALLEL_HOME": str(tmp_path), "HOME": str(tmp_path)}
    command = ["distribute", *CONFIG, "--program", "/home/bench/infermeter"]
    with there.start(*command) as process:
        wait_until(
            lambda: process.poll() is not None or lab.board3.path("/tmp/stalled").exists(), 120
        )
        lab.board3.unplug()
        shown, said = process.communicate()
    assert process.returncode == 0, shown + said
    assert "the host board3 is left out" in said and re.search(r"Retrying [123] of 3 shards", said)
    found = records(tmp_path)
    assert [(r["model_name"][0], r["threads"], r["repeats"], r["returncode"]) for r in found] == [
        (model, threads, 1, 0) for model in "abc" for threads in (1, 2)
    ]
    assert "0 new results" in there(*command, "--resume").stdout
    assert json.loads((tmp_path / "out/r.json").read_text()) == found


def test_a_class_without_a_host_is_refused(im, tmp_path):
    write(tmp_path, hosts=[{"host": "board1", "classes": ["pixel"]}])
    done = im("distribute", *CONFIG, status=2, env={"PATH": "/nonexistent"})
    assert "none has 'local'" in done.stderr


def test_with_no_phone_attached_the_other_targets_still_run(im, tmp_path):
    adb = tmp_path / "sdk" / "platform-tools" / "adb"
    adb.parent.mkdir(parents=True)
    adb.write_text("#!/bin/sh\necho List of devices attached\n")
    adb.chmod(0o755)
    write_scripted(tmp_path, device=[{"kind": "android"}, {"kind": "local"}])
    only_the_sdk = {"PATH": str(tmp_path), "ANDROID_HOME": str(tmp_path / "sdk")}
    done = im("all", *CONFIG, env=only_the_sdk, status=1)
    assert "no phone is attached" in done.stderr
    assert sorted(query(tmp_path / STORE, "SELECT status FROM results")) == [
        ("failed",),
        ("ok",),
    ]
    assert len(records(tmp_path)) == 2
