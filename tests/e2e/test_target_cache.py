"""What stays on a phone or board: the cache's bound, and `clean`."""

import os
import uuid

import pytest
import scripted
from experiments import CONFIG, write_scripted

QUICK = ("--iterations", 1, "--warmup", 0)
MODEL_BYTES = 1_000_000


@pytest.fixture
def there(im_new, rig):
    return rig.enter(im_new)


def padded_model(path, size=MODEL_BYTES):
    """A model with content of its own."""
    return scripted.model(path, f"load print {uuid.uuid4().hex}" + " " * size)


def device(machine, **keys):
    if machine.on.startswith("adb"):
        return {"kind": "android", "serials": [machine.address]} | keys
    return {"kind": "linux_ssh", "host": machine.address} | keys


def folders(machine):
    return {path for path in machine.path(machine.writable).rglob("*") if path.is_dir()}


def names(machine, push, pattern):
    return sorted(path.name for path in machine.path(push).rglob(pattern))


@pytest.mark.parametrize("name", ["phone2", "board2"])
def test_clean_finds_all_of_ours_and_leaves_the_rest(there, rig, tmp_path, name):
    machine = rig.machines[name]
    deep = f"{machine.writable}/{uuid.uuid4().hex}/far/below"
    shared = f"{machine.writable}/{uuid.uuid4().hex}"
    there("clean", machine.on)
    machine.shell(f"mkdir -p {shared}/ovbundle_r1 {shared}/infermeter-cache-4242 {shared}/empty")
    for mine in ("notes", "ovbundle_r1/notes", "infermeter-cache-4242/runner-0"):
        machine.write(f"{shared}/{mine}", "not deployed")
    before = machine.files(), folders(machine)

    for keys, env in [
        ({}, {}),
        ({"push_dir": deep}, {}),
        ({"push_dir": shared}, {"INFERMETER_HOME": str(tmp_path / "of another host")}),
    ]:
        write_scripted(tmp_path, device=device(machine, **keys))
        there("all", *CONFIG, env=env)
    assert names(machine, deep, "ovbundle_r1") == ["ovbundle_r1"]

    done = there("clean", machine.on)
    assert (machine.files(), folders(machine)) == before
    assert done.stderr.count("infermeter-cache-4242") == 1
    machine.shell(f"rm -r {shared}")


def test_clean_with_a_push_folder_keeps_to_it_and_spares_an_edited_file(there, rig, tmp_path):
    board = rig.board1
    first, second = (f"{board.writable}/{uuid.uuid4().hex}" for _ in range(2))
    for push in (first, second):
        write_scripted(tmp_path, device=device(board, push_dir=push))
        there("all", *CONFIG)
    edited, kept = f"{first}/ovbundle_r1/models/m.onnx", board.files(second)
    board.write(edited, "my own work")
    assert edited in there("clean", board.on, "--push-dir", first).stderr
    assert (board.files(first), board.files(second)) == ({edited}, kept)


@pytest.mark.parametrize("name", ["phone2", "board2"])
def test_the_least_recently_used_go_first_and_never_what_is_in_use(there, rig, tmp_path, name):
    machine, runtime = rig.machines[name], scripted.runtime(tmp_path)
    push = f"{machine.writable}/{uuid.uuid4().hex}"
    a, b, c, d = (padded_model(tmp_path / f"{letter}.onnx") for letter in "abcd")

    def bench(*models, limit_bytes=4e9):
        env = {"INFERMETER_CACHE_GB": f"{limit_bytes / 1e9:.9f}"}
        where = ("--on", machine.on, "--push-dir", push)
        there("bench", *models, "--runtime", runtime, *QUICK, *where, env=env)
        return "".join(name[0] for name in names(machine, push, "*.onnx"))

    assert bench(a) == "a"
    with_one = sum(os.lstat(machine.path(name)).st_size for name in machine.files(push))
    machine.write(f"{push}/mine", "x" * 5 * MODEL_BYTES)
    for_two = with_one + 1.5 * MODEL_BYTES
    assert bench(b, limit_bytes=for_two) == "ab"
    assert bench(a, limit_bytes=for_two) == "ab"
    assert bench(c, limit_bytes=for_two) == "ac"
    assert bench(b, d, limit_bytes=0) == "bd"
    assert names(machine, push, "lib*") and names(machine, push, "runner-*")
    assert machine.path(f"{push}/mine").exists()


def test_old_bundles_go_whole(there, rig, tmp_path):
    board, push = rig.board2, f"{rig.board2.writable}/{uuid.uuid4().hex}"

    def deploy(run_id, limit_bytes=4e9):
        project = {"run_id": run_id}
        write_scripted(tmp_path, device=device(board, push_dir=push), project=project)
        padded_model(tmp_path / "m.onnx")
        there("package", *CONFIG)
        there("deploy", *CONFIG, env={"INFERMETER_CACHE_GB": f"{limit_bytes / 1e9:.9f}"})
        return sum(os.lstat(board.path(name)).st_size for name in board.files(push))

    with_one = deploy("r1")
    with_two = deploy("r2")
    board.write(f"{push}/ovbundle_r1/notes", "not deployed")
    deploy("r3", limit_bytes=2 * with_two - with_one - MODEL_BYTES / 100)
    assert board.files(f"{push}/ovbundle_r1") == {f"{push}/ovbundle_r1/notes"}
    assert names(board, push, "m.onnx") == ["m.onnx"] * 2
    deploy("r3", limit_bytes=0)
    assert names(board, push, "ovbundle*") == ["ovbundle_r1", "ovbundle_r3"]


def test_a_full_disk_is_relieved_of_earlier_models(there, rig, tmp_path):
    board = rig.board2
    where = ("--runtime", scripted.runtime(tmp_path), "--on", board.on, "--push-dir", "/small/push")
    try:
        for name in ("a", "b"):
            done = there("bench", padded_model(tmp_path / f"{name}.onnx"), *QUICK, *where)
        assert "short of space" in done.stderr
        assert board.shell("find /small -name '*.onnx'").endswith("/b.onnx\n")
    finally:
        board.shell("rm -rf /small/push")


def test_a_mistyped_bound_is_refused(there, rig):
    done = there("doctor", rig.board1.on, env={"INFERMETER_CACHE_GB": "lots"}, status=2)
    assert "INFERMETER_CACHE_GB" in done.stderr
