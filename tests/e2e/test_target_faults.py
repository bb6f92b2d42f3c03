"""Whatever goes wrong ends with a clear failure, and leaves no process, half file or setting."""

import contextlib
import json
import os
import re
import signal
import time
import uuid

import models
import pytest
import scripted
from harness import warning_codes
from rigs import wait_until

QUICK = ("--iterations", 3, "--warmup", 1)
POLICY = "/sys/devices/system/cpu/cpufreq/policy"
KINDS = ["phone1", "board1", "board2"]


class Case:
    """`bench` on the scripted runtime, with a push folder of its own."""

    def __init__(self, program, machine, folder):
        self.program, self.machine = program, machine
        self.folder = folder / machine.on.replace(":", "-")
        self.push = f"{machine.writable}/{uuid.uuid4().hex}"
        self.runtime = scripted.runtime(self.folder)
        self.model = scripted.model(self.folder / "m.onnx")

    def words(self, *more):
        where = ("--on", self.machine.on, "--push-dir", self.push)
        return "bench", self.model, "--runtime", self.runtime, *QUICK, *where, *more

    def run(self, *more, **options):
        return self.program.json(*self.words(*more), **options)

    def error(self, *more, **options):
        result = self.run(*more, status=1, **options)
        assert result["status"] == "failed"
        return result["error"]

    @contextlib.contextmanager
    def started(self, sign, *more, **options):
        """Holds the running program, from when the file `sign` appears."""
        with self.program.start(*self.words("--format", "json", *more), **options) as process:
            try:
                wait_until(lambda: sign.exists() or process.poll() is not None)
                assert process.poll() is None, process.communicate()
                yield process
            finally:
                process.kill()

    def hanging(self, *more, **options):
        """Stabilized, and stuck in an inference."""
        sign = f"{self.push}.running"
        script = ("--env", f"IM_SCRIPT=run@2 once {sign} hang")
        return self.started(self.machine.path(sign), "--stabilize", *script, *more, **options)

    def pushing(self, more_bytes=1_500_000):
        """Stuck in the middle of the runtime's file, until `go` is made."""
        with self.runtime.open("ab") as file:
            if more_bytes:
                file.write(bytes(more_bytes))
        self.go = self.folder / "go"
        gate = (
            f"stdbuf -o0 head -c 1000000; touch {self.folder}/halfway;"
            f" while [ ! -e {self.go} ] && kill -0 $$; do sleep 0.05; done; cat"
        )
        script = f'[ "$1" != devices ] || exec $real "$@"\nexec $real "$@" < <(exec 2>&-; {gate})'
        env = self.machine.rig.wrap(self.folder, self.machine.client[0], script)
        return self.started(self.folder / "halfway", env=env)

    def leftovers(self):
        names = self.machine.files(self.push) | self.machine.files("/tmp")
        names |= self.machine.files("/data/local/tmp")
        mine = re.compile(rf"{self.push}/.*(partial|scratch)|\.undo")
        return {name for name in names if mine.search(name)}

    def assert_tidy(self):
        wait_until(lambda: not self.machine.runners())
        assert self.machine.changed() == {}
        assert self.leftovers() == set()


def failure(process):
    output, errors = process.communicate(timeout=120)
    result = json.loads(output)
    assert (process.returncode, result["status"]) == (1, "failed"), errors
    return errors


@pytest.fixture
def case_on(im, rig, tmp_path):
    return lambda name: Case(rig.enter(im), rig.machines[name], tmp_path)


def test_stabilize_changes_every_cluster_and_ctrl_c_restores_all(case_on):
    case = case_on("phone1")
    expected = {
        f"/data/state/global.{name}_scale": "0"
        for name in ("window_animation", "transition_animation", "animator_duration")
    }
    expected |= {"/data/state/screen": "Asleep", "/data/state/fixed_performance": "true"}
    expected["/sys/power/wake_lock"] = "infermeter"
    for policy, khz in {0: "1800000", 4: "2400000", 7: "3000000"}.items():
        expected[f"{POLICY}{policy}/scaling_governor"] = "performance"
        expected[f"{POLICY}{policy}/scaling_min_freq"] = khz
    with case.hanging() as process:
        assert case.machine.changed() == expected
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert case.machine.changed() == {}
    case.assert_tidy()


def test_stabilize_says_what_it_could_not_do_and_leaves_a_dark_screen_dark(case_on):
    case = case_on("phone2")
    case.machine.write("/data/state/screen", "Asleep")
    result = case.run("--stabilize")
    (warning,) = (each for each in result["warnings"] if each["code"] == "not_stabilized")
    assert "needs root" in warning["message"]
    assert "fixed performance mode: on" in result["target"]["stabilized"]
    assert case.machine.changed() == {"/data/state/screen": "Asleep"}


def not_stabilized(result):
    return " ".join(w["message"] for w in result["warnings"] if w["code"] == "not_stabilized")


def test_a_setting_that_does_not_take_is_reported(case_on):
    case = case_on("phone1")
    with case.machine.replaced("/system/bin/input", "#!/bin/sh\n"):
        result = case.run("--stabilize")
    assert "the screen to off: it did not take" in not_stabilized(result)
    assert "the screen: off" not in result["target"]["stabilized"]
    case.assert_tidy()


def test_a_phone_with_no_wake_lock_keeps_its_screen_on(case_on):
    case = case_on("phone2")
    with case.hanging() as process:
        changed = case.machine.changed()
        process.kill()
    assert "/data/state/screen" not in changed
    assert int(changed["/data/state/system.screen_off_timeout"]) > 86_400_000
    case.assert_tidy()

    case.machine.write("/data/state/screen", "Asleep")
    assert "suspending" not in not_stabilized(case.run("--stabilize"))
    case.machine.write("/data/state/powered", "false")
    assert "from suspending" in not_stabilized(case.run("--stabilize"))


@pytest.mark.parametrize("holders", [0, 1])
def test_a_recent_phone_holds_a_wake_lock_in_any_run(case_on, holders):
    case, locks = case_on("phone2"), "/data/state/wake_locks"
    case.machine.write(locks, holders)
    sign = f"{case.push}.running"
    script = ("--env", f"IM_SCRIPT=run once {sign} hang")
    with case.started(case.machine.path(sign), *script) as process:
        assert case.machine.changed() == {locks: "1"}
        process.kill()
    wait_until(lambda: not case.machine.runners())
    assert {"a wake lock: held", "the screen: off"} <= set(
        case.run("--stabilize")["target"]["stabilized"]
    )
    assert case.machine.changed() == {locks: str(holders)}


def test_a_refusal_of_fixed_performance_mode_is_quoted(case_on):
    case = case_on("phone2")
    case.machine.write("/data/state/fixed_performance", "refused")
    said = not_stabilized(case.run("--stabilize"))
    assert "This phone has no power HAL" in said and "Android 11" not in said
    properties = case.machine.path("/system/build.prop").read_text()
    with case.machine.replaced("/system/build.prop", properties.replace("sdk=34", "sdk=29")):
        assert "needs Android 11" in not_stabilized(case.run("--stabilize"))


def test_stabilize_knows_the_ways_of_other_phones(case_on):
    """Samsung's dumpsys, a debug build's su, a newer emulator, and a file closed to the shell."""
    case = case_on("phone1")
    phone, closed = case.machine, case.machine.path(f"{POLICY}0/scaling_max_freq")
    properties = phone.path("/system/build.prop").read_text().replace("=Rig\n", "=samsung\n")
    phone.write("/data/state/debug_su", "")
    with phone.replaced("/system/build.prop", f"{properties}ro.boot.qemu=1\n"):
        closed.chmod(0)
        try:
            result = case.run("--stabilize")
        finally:
            closed.chmod(0o444)
    assert not_stabilized(result) == "" and result["target"]["emulator"]
    held = {"the screen: off", "the lowest clock (kHz) of cores 0-3: 1800000"}
    assert held <= set(result["target"]["stabilized"])
    assert phone.changed() == {"/data/state/debug_su": ""}


def test_stabilize_on_a_board_is_undone_at_the_end(case_on):
    case = case_on("board2")
    result = case.run("--stabilize")
    assert "not_stabilized" not in warning_codes(result)
    assert "the governor of cores 0-3: performance" in result["target"]["stabilized"]
    case.assert_tidy()


@pytest.mark.parametrize("name", KINDS)
def test_a_killed_host_is_noticed_by_the_runner(case_on, name):
    case = case_on(name)
    with case.hanging() as process:
        assert case.machine.changed()
        process.kill()
    case.assert_tidy()


@pytest.mark.parametrize("name", ["phone1", "board1"])
def test_a_killed_runner_is_mended_at_next_contact_through_any_folder(case_on, name):
    case = case_on(name)
    with case.hanging() as process:
        (pid,) = (pid for pid, words in case.machine.runners().items() if "--serve" in words)
        os.kill(pid, signal.SIGKILL)
        errors = failure(process)
    assert "lost the link" in errors and "may still have changed settings" in errors
    wait_until(lambda: not case.machine.runners())
    assert case.machine.changed()
    assert "restored" in case.program("doctor", case.machine.on).stderr
    case.assert_tidy()


@pytest.mark.parametrize("name", ["phone1", "board2"])
def test_unplugging_in_a_run(case_on, name):
    case = case_on(name)
    with case.hanging() as process:
        case.machine.unplug()
        assert f"lost the link to {case.machine.on}" in failure(process)
    case.machine.plug()
    assert case.run()["status"] == "ok"
    case.assert_tidy()


@pytest.mark.parametrize("name", ["phone1", "board1"])
def test_unplugging_in_a_push(case_on, name):
    case = case_on(name)
    with case.pushing() as process:
        wait_until(case.leftovers)
        case.machine.unplug()
        assert re.search("sending libonnxruntime.* lost the link", failure(process))
    assert not list(case.machine.path(case.push).rglob("libonnxruntime*"))
    case.machine.plug()
    assert case.run()["status"] == "ok"
    case.assert_tidy()


@pytest.mark.parametrize("age_s", [0, 3])
def test_a_file_that_changes_in_a_push_is_not_kept_under_the_old_hash(case_on, age_s):
    case = case_on("board2")
    with case.runtime.open("ab") as file:
        file.write(bytes(20_000_000))
    before = case.runtime.stat()
    wait_until(lambda: time.time() > before.st_ctime + age_s)
    with case.pushing(more_bytes=0) as process:
        with case.runtime.open("r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"x")
        os.utime(case.runtime, ns=(before.st_atime_ns, before.st_mtime_ns))
        case.go.touch()
        assert "changed while it was being sent" in failure(process)
    assert not list(case.machine.path(case.push).rglob("libonnxruntime*"))
    case.assert_tidy()


def test_a_file_that_is_damaged_on_the_way_is_not_kept(case_on, rig):
    case = case_on("board1")
    with case.runtime.open("ab") as file:
        file.write(b"#" * 100_000)
    damage = (
        "perl -e '$|=1; while (sysread STDIN, $_, 1e6) { $n += s/#{999}\\K#/!/ if !$n; print }'"
    )
    env = rig.wrap(case.folder, "ssh", f'exec $real "$@" < <(exec 2>&-; {damage})')
    assert "arrived damaged" in case.error(env=env)
    assert not list(case.machine.path(case.push).rglob("libonnxruntime*"))


def test_ctrl_c_in_a_push(case_on):
    case = case_on("board2")
    with case.pushing() as process:
        process.send_signal(signal.SIGINT)
        case.go.touch()
        assert process.wait() == 130
    case.assert_tidy()


def test_a_silent_link_ends_both_sides(case_on, rig):
    cases = [case_on(name) for name in KINDS]
    with contextlib.ExitStack() as stack:
        env = {"INFERMETER_LINK_TIMEOUT": "8"}
        processes = [stack.enter_context(case.hanging(env=env)) for case in cases]
        stack.callback(rig.control, "ip link set lo up")
        rig.control("ip link set lo down")
        for case, process in zip(cases, processes, strict=True):
            assert "no answer for 8 s" in failure(process)
            case.assert_tidy()
    for phone in (rig.phone1, rig.phone2):
        phone.unplug()


def test_one_measurement_at_a_time(case_on):
    first = case_on("board1")
    second = case_on("board1")
    with first.hanging() as holder, second.program.start(*second.words()) as waiter:
        assert "busy with another measurement" in waiter.stderr.readline()
        checks = first.program.json("doctor", first.machine.on)["checks"]
        assert "lock" in [check["name"] for check in checks]
        assert first.machine.changed() and waiter.poll() is None
        holder.terminate()
        waiter.communicate()
    assert waiter.returncode == 0
    first.assert_tidy()


def test_a_full_disk(case_on):
    case = case_on("board2")
    board, case.push = case.machine, "/small/push"
    fill = "cat /dev/zero >/small/filler 2>/dev/null; true"
    try:
        board.shell(fill)
        assert re.search("cannot write in the push folder.*No space left", case.error())
        board.shell("rm /small/filler")
        with case.pushing() as process:
            board.shell(fill)
            case.go.touch()
            assert "No space left" in failure(process)
        assert board.shell("find /small -name 'partial*' -o -name 'libonnx*'") == ""
        error = case.error()
        assert "not enough space" in error
        assert "infermeter clean --on ssh:board2 --push-dir /small/push" in error
        board.shell(fill.replace(">", ">>", 1))
        case.program("clean", board.on, "--push-dir", case.push)
        assert board.shell("ls /small") == "filler\n"
    finally:
        board.shell("rm -rf /small/filler /small/push")


def test_a_push_folder_that_cannot_be_made(case_on):
    case = case_on("phone2")
    case.push = "/proc/nowhere"
    assert re.search("cannot write in the push folder.*\n.*--push-dir", case.error())


def test_a_login_banner_is_skipped(case_on):
    case = case_on("board1")
    script = case.machine.path("/home/bench/.ssh/rc")
    try:
        script.write_text("printf 'Welcome\\0\\33[1m\\r\\nno newline'; echo warning >&2\n")
        assert "Welcome" in case.machine.shell("true")
        assert case.run()["status"] == "ok"
    finally:
        script.unlink()


@pytest.mark.parametrize("name", ["board1", "board2"])
def test_a_wrong_password(case_on, rig, tmp_path, name):
    env = rig.wrap(tmp_path, "ssh", 'exec $real -o PubkeyAuthentication=no "$@"')
    assert "INFERMETER_SSH_PASSWORD" in case_on(name).error(env=env)
    error = case_on(name).error(env=env | {"INFERMETER_SSH_PASSWORD": "hunter2"})
    assert "check the user name and the password" in error and "hunter2" not in error


@pytest.mark.parametrize("password", ["", "yes"])
def test_an_unknown_or_changed_host_key_is_never_accepted(case_on, rig, tmp_path, password):
    known = tmp_path / "known_hosts"
    known.touch()
    env = rig.wrap(tmp_path, "ssh", f'exec $real -o UserKnownHostsFile={known} "$@"')
    env["INFERMETER_SSH_PASSWORD"] = password
    assert "host key is unknown. Run 'ssh board1'" in case_on("board1").error(env=env)
    assert known.read_text() == ""
    known.write_text(f"[127.0.0.1]:2201 {(rig.ssh_folder / 'id.pub').read_text()}")
    assert "host key has changed" in case_on("board1").error(env=env)


def test_a_board_that_is_off(case_on):
    case = case_on("board2")
    case.machine.unplug()
    assert "no link to ssh:board2" in case.error()


def test_an_offline_phone(case_on, rig):
    case = case_on("phone2")
    case.machine.unplug()
    wait_until(lambda: "7002\tdevice" not in rig.run("adb", "devices").stdout)
    assert re.search("offline|connecting|no phone with the serial", case.error())


@pytest.mark.parametrize(
    ("listing", "message"),
    [
        ("R58M unauthorized usb:1-1 transport_id:3", "accept its question about USB debugging"),
        ("R58M offline", "adb reconnect offline"),
        ("R58M   no permissions (user in plugdev group); see [http://x] usb:1-1", "udev rules"),
        ("", "no phone is attached"),
    ],
)
def test_a_phone_that_is_not_ready(im, tmp_path, listing, message):
    """The rig's adbd asks for no key, so a stand-in prints these states."""
    adb = tmp_path / "adb"
    adb.write_text(f"#!/bin/sh\n[ $1 = devices ] && echo 'List of devices attached\n{listing}'\n")
    adb.chmod(0o755)
    assert message in im("doctor", "adb", env={"PATH": str(tmp_path)}, status=1).stderr


def test_a_missing_client_is_named(im, tmp_path):
    for tool, on in {"adb": "adb", "ssh": "ssh:board1"}.items():
        done = im("doctor", on, env={"PATH": str(tmp_path)}, status=1)
        assert f"'{tool}' is not installed" in done.stderr


def test_several_phones_and_no_serial(im, rig):
    there = rig.enter(im)
    errors = there("clean", "--on", "adb", status=1).stderr
    assert f"--on {rig.phone1.on}" in errors and f"--on {rig.phone2.on}" in errors
    chosen = there.json("doctor", "adb", env={"ANDROID_SERIAL": rig.phone2.address})
    assert chosen["target"]["name"] == rig.phone2.on


@pytest.mark.parametrize("name", ["phone1", "board2"])
def test_a_runtime_that_dies_as_it_is_opened(case_on, name):
    case = case_on(name)
    case.runtime = scripted.runtime(case.folder, "open warn last words; open crash")
    assert re.search("(?s)starting onnxruntime.*SIGSEGV.*last words", case.error("--stabilize"))
    case.assert_tidy()


def test_a_runtime_for_another_system_is_refused_before_it_is_sent(case_on):
    case = case_on("board1")
    whole = case.runtime.read_bytes()
    case.runtime.write_bytes(re.sub(rb"GLIBC_2\.\d\d\0", b"GLIBC_2.99\0", whole))
    assert re.search(r"needs glibc 2\.99, but ssh:board1 has 2\.\d+", case.error())
    case.runtime.write_bytes(whole[:18] + b"\xf3\0" + whole[20:])
    assert re.search("linux-riscv64, but the target needs", case.error())
    assert not list(case.machine.path(case.push).rglob("libonnxruntime*"))


def test_a_runner_that_does_not_start_is_explained(case_on, rig, tmp_path):
    case = case_on("board2")
    (native,) = rig.runners.glob("*/infermeter-runner")
    broken = tmp_path / native.parent.name / native.name
    broken.parent.mkdir()
    broken.write_bytes(re.sub(rb"libc\.so\.6\0", b"libx.so.6\0", native.read_bytes()))
    error = case.error(env={"INFERMETER_RUNNERS": str(tmp_path)})
    assert re.search("(?s)does not start on ssh:board2.*libx.so.6.*build-runners", error)
    case.assert_tidy()


def test_a_shell_on_a_terminal_is_refused(case_on, rig, tmp_path):
    env = rig.wrap(tmp_path, "ssh", 'shift; exec $real -tt "$@"')
    assert "runs on a terminal" in case_on("board1").error(env=env)


def test_weights_outside_the_models_folder_stay_outside_the_target(case_on, tmp_path):
    case = case_on("board1")
    model = models.onnx.load(models.chain(case.model, 1))
    weights = model.graph.initializer[0]
    (tmp_path / "w.bin").write_bytes(weights.raw_data)
    models.onnx.external_data_helper.set_external_data(weights, "../w.bin")
    weights.ClearField("raw_data")
    case.model.write_bytes(model.SerializeToString())
    assert "w.bin" in case.error()
    assert not [name for name in case.machine.files() if name.endswith("w.bin")]
