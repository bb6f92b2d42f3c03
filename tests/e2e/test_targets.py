"""Measuring on phones and boards, and the commands that look after them."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import uuid

import models
import numpy as np
import pytest
import scripted
from harness import CACHE, ROOT, fuzz, on_terminal, warning_codes
from rigs import Rig, UnavailableError, wait_until

QUICK = ("--iterations", 3, "--warmup", 1)
CPU = "/sys/devices/system/cpu"
ZONE = "/sys/class/thermal/thermal_zone0/temp"


def sent_bytes(done):
    return sum(map(int, re.findall(r"sent (\d+) bytes", done.stderr)))


def fresh_folder(machine):
    return f"{machine.writable}/{uuid.uuid4().hex}"


def with_weights(path, value=1.0):
    weights = {"w": np.full((200, 200), value, np.float32)}
    ports = [models.port("x", (1, 200))], [models.port("y", (1, 200))]
    nodes = [models.node("MatMul", ["x", "w"], ["y"])]
    return models.save(
        path, nodes, *ports, weights, save_as_external_data=True, location="wéights 1.bin"
    )


@pytest.fixture
def there(im, rig):
    return rig.enter(im)


@pytest.fixture
def case(tmp_path):
    """The arguments of a quick case on the scripted runtime."""
    return (scripted.model(tmp_path / "m.onnx"), "--runtime", scripted.runtime(tmp_path), *QUICK)


@pytest.mark.parametrize("name", ["phone1", "board1", "board2"])
def test_awkward_paths_work_and_nothing_else_is_touched(there, rig, tmp_path, name):
    machine = rig.machines[name]
    (tmp_path / "my models").mkdir()
    model = with_weights(tmp_path / "my models" / "模型 it's $(touch x).onnx")
    push = f"""{machine.writable}/a b'"$(touch hacked)`touch hacked`\\n模型;*"""
    where = ("--on", machine.on, "--push-dir", push)
    before = machine.files()

    result = there.json("bench", model, *QUICK, *where)
    assert (result["status"], result["iterations"]) == ("ok", 3)
    assert result["target"]["name"] == machine.on
    assert machine.files() - before == machine.files(push) != set()
    assert not machine.runners() and not list(machine.path(push).rglob("deviceid"))

    machine.write(f"{push}/mine", "not deployed")
    assert "Removed" in there("clean", *where).stdout
    assert machine.files() - before == {f"{push}/mine"}


def test_only_what_is_missing_or_damaged_is_sent(there, rig, tmp_path):
    board, runtime = rig.board1, scripted.runtime(tmp_path)
    push = fresh_folder(board)
    # This board has the libraries that the sanitized runner needs.
    del there.env["INFERMETER_RUNNERS"]

    def send(model):
        arguments = ("--runtime", runtime, "--on", board.on, "--push-dir", push, "--verbose")
        return sent_bytes(there("bench", model, *QUICK, *arguments))

    model = scripted.model(tmp_path / "m.onnx")
    model.write_bytes(model.read_bytes() + b"\x32\xa0\x8d\x06" + b"d" * 100_000)  # a doc_string
    size = model.stat().st_size
    assert send(model) == size + runtime.stat().st_size + 32
    assert send(model) == 0
    (copy,) = board.path(push).rglob("m.onnx")
    copy.write_bytes(bytes(size))
    assert send(model) == size
    assert send(shutil.copy(model, tmp_path / "renamed.onnx")) == 0

    (runner,) = board.path(push).rglob("runner-*")
    whole = runner.read_bytes()
    for damaged in (b"", whole[:1000], whole + b"x"):
        runner.write_bytes(damaged)
        assert send(model) == 0
        assert runner.read_bytes() == whole
    there("clean", board.on, "--push-dir", push)
    assert not board.path(push).exists()


def test_a_phone_serves_root_and_its_shell_user_in_turn(there, rig, case, tmp_path):
    as_root = '[ "$1" != devices ] || exec $real "$@"\nexec $real "$1" "$2" shell su -c sh'
    where = ("--on", rig.phone1.on, "--push-dir", fresh_folder(rig.phone1))
    # Root would take the kernel's wake lock, which a plain file cannot release.
    rig.phone1.write("/data/state/wake_locks", 0)
    there("bench", *case, *where, env=rig.wrap(tmp_path, "adb", as_root))
    there("bench", *case, *where)
    caches = sorted(path.name for path in rig.phone1.path(where[3]).iterdir())
    assert caches == ["infermeter-cache-0", "infermeter-cache-2000"]


def test_the_runner_arrives_on_a_phone_without_head(there, rig):
    head, dd = (rig.phone2.path(f"/system/bin/{tool}") for tool in ("head", "dd"))
    doctor = ("doctor", rig.phone2.on, "--push-dir", fresh_folder(rig.phone2))
    head.unlink()
    try:
        assert "neither head nor dd" in there(*doctor, status=1).stderr
        shutil.copy(rig.board2.path("/rig/busybox"), dd)
        report = there.json(*doctor)
    finally:
        dd.unlink(missing_ok=True)
        head.symlink_to("/rig/toybox")
    assert report["target"]["model"] == "Rig Phone 2"


def test_a_push_shows_progress_on_a_terminal(there, rig, case):
    where = ("--on", rig.phone2.on, "--push-dir", fresh_folder(rig.phone2))
    assert f"Sending m.onnx to {rig.phone2.on}" in on_terminal(there, "bench", *case, *where)


def test_every_measuring_command_takes_a_target(im_plain, rig, tmp_path):
    there, on = rig.enter(im_plain), ("--on", rig.phone1.on)
    model = models.chain(tmp_path / "m.onnx", 2)
    assert there.json("profile", model, *QUICK, *on)["stages"]
    assert there.json("properties", model, *on)["properties"]
    assert there.json("graph", model, "--finalized", *on)["stages"]


def test_a_runtime_of_many_files_runs_on_a_bare_board(im_plain, rig, tmp_path):
    model = models.chain(tmp_path / "m.onnx", 2)
    arguments = ("--runtime", "openvino", "--on", rig.board2.on, "--threads", 1)
    assert rig.enter(im_plain).json("bench", model, *QUICK, *arguments)["iterations"] == 3


def test_a_result_describes_the_phone_and_each_round(there, rig, tmp_path):
    model = scripted.model(tmp_path / "m.onnx", "run sleep 20000")
    arguments = ("--runtime", scripted.runtime(tmp_path), "--time", 0.8, "--warmup", 1)
    result = there.json("bench", model, *arguments, "--on", rig.phone1.on)
    target, (turn,) = result["target"], result["rounds"]
    assert (target["model"], target["soc"], target["os"]) == ("Rig Phone 1", "rig", "Android 14")
    assert target["memory_bytes"] > 0
    clusters = [(cluster["cpus"], cluster["max_mhz"]) for cluster in target["clusters"]]
    assert clusters == [("0-3", 1800), ("4-6", 2400), ("7", 3000)]
    for reading in (turn["before"], turn["after"]):
        assert (reading["temperature_c"], reading["clocks_mhz"]) == (38, [1200] * 3)
    watts = 4.1 * 0.45
    assert turn["after"]["power_w"] == pytest.approx(watts)
    assert result["energy_per_inference_mj"] == pytest.approx(
        watts * 1e3 / result["throughput_fps"]
    )
    assert "throttling" not in warning_codes(result)

    rig.phone1.write("/sys/class/power_supply/battery/status", "Charging")
    rig.phone1.write("/data/state/thermal", 2)
    result = there.json("bench", model, *arguments, "--on", rig.phone1.on)
    assert result["energy_per_inference_mj"] is None
    assert "throttling" in warning_codes(result)


def test_cores_are_chosen_by_name_list_or_mask(there, rig, case):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs cores 0 and 1")
    rig.board1.write(f"{CPU}/online", "0-1")
    rig.board1.write(f"{CPU}/cpu1/cpu_capacity", 400)
    for wanted, cpus in {"big": "0", "little": "1", "0x2": "1", "0-1": "0,1"}.items():
        result = there.json("bench", *case, "--on", rig.board1.on, "--cpus", wanted)
        assert result["settings"]["effective"]["cpus"] == cpus
    refused = there("bench", *case, "--on", rig.board1.on, "--cpus", "2", status=1)
    assert "no core 2 online" in refused.stderr


def test_a_hot_target_is_left_to_cool(there, rig, case):
    rig.board2.write(ZONE, 80000)
    arguments = ("--on", rig.board2.on, "--cool-to", 50, "--format", "json", "--trace-link")
    with there.start("bench", *case, *arguments) as run:
        readings = 0
        while readings < 4:
            line = run.stderr.readline()
            assert line and "SPAWN" not in line
            readings += "> SENSE" in line
        rig.board2.write(ZONE, 49000)
        result = json.loads(run.communicate()[0])
    assert result["rounds"][0]["before"]["temperature_c"] == 49


def test_a_password_reaches_no_command_line_or_output(there, rig, case, tmp_path):
    script = f'echo "$@" >>{tmp_path}/argv; exec $real -o PubkeyAuthentication=no "$@"'
    env = rig.wrap(tmp_path, "ssh", script) | {"INFERMETER_SSH_PASSWORD": rig.password}
    for port in (2201, 2202):
        on = f"ssh:bench@127.0.0.1:{port}"
        done = there("bench", *case, "--on", on, "--format", "json", "-v", "--trace-link", env=env)
        assert rig.password not in done.stdout + done.stderr + (tmp_path / "argv").read_text()
    refused = there("doctor", "--on", f"ssh:bench:{rig.password}@board1", status=2)
    assert rig.password not in refused.stderr


@pytest.mark.parametrize("name", ["phone2", "board2"])
def test_secret_values_reach_no_command_line_or_trace(there, rig, tmp_path, name):
    machine, secret = rig.machines[name], uuid.uuid4().hex
    sign = f"{machine.writable}/{uuid.uuid4().hex}"
    model = scripted.model(tmp_path / "m.onnx", f"run once {sign} hang; run fail bad {secret}")
    bench = ("bench", model, "--runtime", scripted.runtime(tmp_path), *QUICK, "--on", machine.on)
    bench += ("--env", f"PLAIN={secret}", "--trace-link", "--verbose")
    with there.start(*bench) as run:
        wait_until(lambda: machine.path(sign).exists() or run.poll() is not None)
        lines = rig.command_lines()
        run.terminate()
        run.communicate()
    assert any("--worker" in line for line in lines.values())
    assert [pid for pid, line in lines.items() if secret in line] == [run.pid]

    repeated = there(*bench, status=1).stderr
    assert "env=PLAIN=..." in repeated and "bad " in repeated and secret not in repeated
    refused = there(*bench, "--set", f"api_token={secret}", status=1).stderr
    assert "property=api_token=..." in refused and secret not in refused


def test_a_named_key_and_a_jump_host_are_used(there, rig, case, tmp_path):
    config = tmp_path / "config"
    lines = (rig.ssh_folder / "config").read_text().splitlines()
    far = ["Host far", "HostName 127.0.0.1", "Port 2202", "IdentityFile none", "ProxyJump board1"]
    jump = ["Host board1", f"IdentityFile {rig.ssh_folder}/id"]
    config.write_text(
        "\n".join(far + jump + [line for line in lines if "IdentityFile" not in line])
    )
    env = rig.wrap(tmp_path, "ssh", f'exec $real -F {config} "$@"')
    assert "--ssh-key" in there("doctor", "ssh:far", env=env, status=1).stderr
    there("bench", *case, "--on", "ssh:far", "--ssh-key", rig.ssh_folder / "id", env=env)


def test_an_adb_that_sends_crlf_and_loses_the_status_changes_nothing(there, rig, case, tmp_path):
    convert = "perl -e '$|=1; while (sysread STDIN, $_, 777) { s/\\n/\\r\\n/g; print }'"
    env = rig.wrap(tmp_path, "adb", f'echo "$*" >>{tmp_path}/calls; $real "$@" 2>&1 | {convert}')
    where = ("--on", rig.phone2.on, "--push-dir", fresh_folder(rig.phone2))
    result = there.json("bench", *case, *where, "--iterations", 3000, env=env)
    assert len(result["rounds"][0]["samples_ms"]) == 3000
    assert result["target"]["model"] == "Rig Phone 2"
    assert (tmp_path / "calls").read_text().count("shell") == 1
    exits = ("--env", "IM_SCRIPT=run exit 3")
    assert "status 3" in there("bench", *case, *where, *exits, env=env, status=1).stderr

    env = rig.wrap(tmp_path, "adb", 'exec $real "$@" > >(stdbuf -o0 head -c 60000)')
    cut = there.json("bench", *case, *where, "--iterations", 9000, env=env, status=1)
    assert (cut["status"], cut["latency_ms"]["median"]) == ("failed", None)


def test_targets_lists_states_and_contacts_only_what_is_named(there, rig, tmp_path):
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh" / "config").write_text("Include m*\r\nHost board1 *.lab !x\r\n")
    (tmp_path / ".ssh" / "more").write_text('host="board2"\nInclude config\n')
    env = {"HOME": str(tmp_path)}

    def states(*arguments, **options):
        listed = there.json("targets", *arguments, env=env, **options)["targets"]
        return {entry["name"]: entry["state"] for entry in listed}

    known = {"local": "ready", rig.phone1.on: "device", rig.phone2.on: "device"}
    assert states() == known | {"ssh:board1": "not checked", "ssh:board2": "not checked"}
    rig.board2.unplug()
    assert states("--check") == known | {"ssh:board1": "reachable", "ssh:board2": "unreachable"}
    assert states("ssh:board1") == {"ssh:board1": "reachable"}
    assert states("adb:absent", status=1) == {"adb:absent": "not attached"}
    assert re.search(r"adb:127.0.0.1:7001 +device", there("targets", env=env).stdout)


def test_a_host_without_its_port_names_a_phone_if_it_has_only_one(there, rig):
    there("targets", "adb:127.0.0.1", status=1)
    rig.phone2.unplug()
    rig.run("adb", "disconnect", rig.phone2.address)
    (found,) = there.json("targets", "adb:127.0.0.1")["targets"]
    assert found["name"] == rig.phone1.on


def test_doctor_names_each_problem_with_its_remedy(there, im_new, rig):
    def checks(program, status):
        report = program.json("doctor", "--on", rig.phone1.on, status=status)
        assert report["fit"] == (status == 0)
        return {check.pop("name"): check for check in report["checks"]}

    well = checks(there, 0)
    assert [well[name]["status"] for name in ("heat", "battery", "runtime")] == ["ok"] * 3
    assert "--stabilize" in well["governor"]["remedy"]
    assert "cores are busy" in well["load"]["finding"]

    rig.phone1.write(ZONE, 91000)
    rig.phone1.write("/sys/class/power_supply/battery/capacity", 9)
    ill = checks(rig.enter(im_new), 1)
    for name, remedy in {"heat": "--cool-to", "battery": "Charge", "runtime": "install"}.items():
        assert ill[name]["status"] == "problem" and remedy in ill[name]["remedy"]
    assert "Not fit to measure" in there("doctor", rig.phone1.on, status=1).stdout


@pytest.mark.parametrize(
    "on", ["ssh", "ssh:", "ssh:-oProxyCommand=x", "ssh:a b", "ssh:h:0", "ssh:-l@h", "usb"]
)
def test_a_malformed_target_is_a_usage_error(im, tmp_path, on):
    assert "ssh:" in im("doctor", "--on", on, status=2, env={"PATH": str(tmp_path)}).stderr


def test_an_arm_board_gets_its_own_runner_and_runtime(im_plain, tmp_path):
    home = CACHE / "rigs" / "aarch64" / "home"
    if not (home.parent / "ready").exists() or os.uname().machine == "aarch64":
        pytest.skip("NO ARM BOARD IS TESTED: tests/rigs/prepare could not get its parts")
    try:
        rig = Rig(tmp_path, phones=0, RIG_AARCH64="2")
    except UnavailableError as error:
        pytest.skip(f"NO ARM BOARD IS TESTED, as its rig does not start here: {error}")
    with contextlib.closing(rig):
        # A copy, which finds none of the runners that may lie in the build folder.
        there = rig.enter(im_plain)
        there.path = shutil.copy(there.path, tmp_path)
        bench = ("bench", models.relu(tmp_path / "m.onnx"), *QUICK, "--on", "ssh:board2")
        assert "scripts/build-runners linux-aarch64" in there(*bench, status=1).stderr
        subprocess.run(
            [ROOT / "scripts" / "build-runners", "linux-aarch64"],
            env=os.environ | {"IM_RUNNERS_FOLDER": str(rig.runners)},
            check=True,
        )
        assert "runtimes install onnxruntime --arch aarch64" in there(*bench, status=1).stderr
        result = there.json(*bench, env={"INFERMETER_HOME": str(home)})
    assert (result["target"]["arch"], result["iterations"]) == ("aarch64", 3)


def test_the_parsers_survive_mutated_input(tmp_path):
    seeds = sorted((ROOT / "tests" / "data" / "targets").iterdir())
    fuzz("target_text", seeds)
    frames = tmp_path / "frames"
    frames.write_bytes(b"\x11\0\0\0\x03\0\1\0kind\0003\0message\0x\0" + b"\0\0\0\0\x06\0\0\0" * 2)
    fuzz("frames", [frames])
    fuzz("needs", [scripted.runtime(tmp_path)], runs=500)
