"""Running experiments on this machine: the sinks, the order of runs, faults and resuming."""

import json
import random
import re
import shlex
import signal
import statistics
import subprocess
import time

import models
import numpy as np
import pytest
import scripted
from experiments import (
    CONFIG,
    STORE,
    files_below,
    loads,
    query,
    records,
    rows,
    sweep,
    write,
    write_scripted,
)
from harness import on_terminal
from rigs import wait_until

AXES = ["model_name", "model_xml", "device", "api", "niter", "nireq", "nstreams", "threads"]
OUTCOME = ["infer_precision", "repeat", "returncode", "duration_sec", "timestamp"]
FIGURES = ["throughput_fps", "latency_avg_ms", "latency_med_ms", "latency_min_ms", "latency_max_ms"]
AGGREGATES = [f"throughput_fps_{name}" for name in ("mean", "median", "min", "max")]
AGGREGATES += ["latency_avg_ms_mean", "latency_avg_ms_median"]


def measure(im, *flags, status=0):
    done = im("run", *CONFIG, *flags, status=status)
    im("report", *CONFIG, status=status)
    return done


def test_the_file_from_init_runs_as_it_is(im_plain, tmp_path):
    im_plain("init")
    assert "exists" in im_plain("init", status=1).stderr
    shown = im_plain("all", "-c", "experiment.yaml", "--strict", env={"CI": "True"}).stdout
    steps = ["build", "package", "deploy", "run", "report"]
    assert re.findall(r"^\[(\S+)\] (\w+)", shown, re.M) == [
        (mark, step) for step in steps for mark in ("*", "OK")
    ]
    found = json.loads((tmp_path / "results/first.json").read_text())
    assert [(r["threads"], r["repeats"], r["iterations"]) for r in found] == [
        (1, 3, 90),
        (2, 3, 90),
    ]
    assert "mobileone-s0" in (tmp_path / "results/first.html").read_text()


def test_records_have_the_old_keys_in_the_old_order(im, tmp_path):
    model = {"name": "net", "path": "m.onnx", "tags": {"family": "relu"}}
    tags = {"branch": "main", "ci": True, "note": 'a,"b"'}
    write_scripted(tmp_path, models=[model], run=sweep(2, repeats=4), report={"tags": tags})
    measure(im)
    first, second = records(tmp_path)
    old_keys = [*AXES, *OUTCOME, *FIGURES, "iterations", "raw_device_line", "repeats", *AGGREGATES]
    assert list(first)[: len(old_keys) + 1] == [*old_keys, "tags"]
    assert (tmp_path / "out/r.json").read_text().startswith('[\n  {\n    "model_name": "net",\n')
    assert [first[key] for key in AXES] == ["net", "m.onnx", "CPU", "sync", 3, None, "", 1]
    assert (second["threads"], second["repeat"], second["repeats"]) == (2, 0, 4)
    assert (first["tags"], first["model_tags"]) == (tags, model["tags"])
    assert (first["device_serial"], first["project"]["run_id"]) == ("local", "r1")
    each = query(tmp_path / STORE, "SELECT throughput_fps FROM latest WHERE threads = 1")
    each = [fps for (fps,) in each]
    expected = [statistics.mean(each), statistics.median(each), min(each), max(each)]
    assert [first[key] for key in AGGREGATES[:4]] == pytest.approx(expected)

    row = rows(tmp_path)[0]
    assert list(row) == sorted(row) and set(old_keys) < set(row) and "error" not in row
    assert (row["tags_ci"], row["tags_note"]) == ("True", tags["note"])
    assert float(row["throughput_fps_mean"]) == pytest.approx(expected[0])
    assert (tmp_path / "out/r.csv").read_bytes().count(b"\r\n") == 3


def test_repeats_are_interleaved_while_rows_keep_their_order(im, tmp_path):
    write_scripted(tmp_path, run=sweep(3, repeats=2), report={"aggregate": False})
    measure(im)
    found = records(tmp_path)
    assert [(r["threads"], r["repeat"]) for r in found] == [
        (t, r) for t in (1, 2, 3) for r in (0, 1)
    ]
    in_time = query(tmp_path / STORE, "SELECT threads FROM measurements ORDER BY number")
    assert [threads for (threads,) in in_time] == [1, 2, 3, 3, 2, 1]
    assert "repeats" not in found[0]


def test_two_devices_and_two_models_are_never_averaged(im, tmp_path):
    write_scripted(
        tmp_path,
        device=[{"kind": "local", "name": "a"}, {"kind": "local", "name": "b"}],
        models=[{"name": name, "path": "m.onnx"} for name in "xy"],
    )
    measure(im)
    assert [(r["device_serial"], r["model_name"], r["repeats"]) for r in records(tmp_path)] == [
        (device, model, 1) for device in "ab" for model in "xy"
    ]
    assert len(im("report", STORE, "--format", "csv").stdout.splitlines()) == 5


def test_a_failed_case_costs_only_itself(im, tmp_path):
    (tmp_path / "broken.onnx").write_text("no model")
    write_scripted(
        tmp_path,
        "run threads=2 crash; run threads=3 hang",
        models=["absent.onnx", "broken.onnx", "m.onnx"],
        run=sweep(4) | {"timeout_sec": 600, "exclude": {"model": "*en*", "threads": [2, 3, 4]}},
    )
    done = im("all", *CONFIG, "--timeout", "4", status=1)
    assert "[FAIL] run: 6 runs, 4 failed" in done.stdout and "[FAIL] report" in done.stdout
    found = records(tmp_path)
    assert [r["returncode"] for r in found] == [1, 1, 0, 1, 1, 0]
    assert "absent.onnx" in found[0]["error"] and "SIGSEGV" in found[3]["error"]
    assert "--timeout 4 s" in found[4]["error"]
    assert not {"throughput_fps", "throughput_fps_mean", "iterations"} & set(found[3])
    assert [bool(row["error"]) for row in rows(tmp_path)] == [bool(r["returncode"]) for r in found]


def test_resuming_runs_only_what_is_missing_failed_or_changed(im, tmp_path):
    notes = tmp_path / "notes"
    script = f"load note {notes}; run threads=2 once {tmp_path}/flag fail unlucky"
    write_scripted(tmp_path, script, run=sweep(3))
    measure(im, "--resume", status=1)
    write_scripted(tmp_path, script, run=sweep(4) | {"cooldown_sec": 0.01})
    assert "4 runs (2 done earlier)" in measure(im, "--resume").stdout
    assert loads(notes) == 5
    assert [(r["threads"], r["returncode"], r["repeats"]) for r in records(tmp_path)] == [
        (threads, 0, 1) for threads in (1, 2, 3, 4)
    ]
    measure(im, "--resume")
    assert loads(notes) == 5
    scripted.model(tmp_path / "m.onnx", f"load note {notes}")
    measure(im, "--resume")
    assert loads(notes) == 9 and len(records(tmp_path)) == 4


def test_running_again_keeps_the_earlier_results(im, tmp_path):
    write_scripted(tmp_path, report={"sinks": ["out/r.json", "out/all.db"]})
    measure(im)
    (before,) = records(tmp_path)
    assert "earlier results stay" in measure(im).stderr
    (after,) = records(tmp_path)
    for store in (STORE, "out/all.db"):
        kept = query(tmp_path / store, "SELECT id FROM measurements ORDER BY number")
        assert kept == [(before["result_id"],), (after["result_id"],)]


def test_the_sqlite_sink_has_the_columns_of_the_csv(im, tmp_path):
    report = {"sinks": ["out/r.csv", "out/r.db"], "tags": {'a"b': 1.5, 'A"B': "x'); --"}}
    write_scripted(tmp_path, "run threads=2 fail no", run=sweep(2), report=report)
    measure(im, status=1)
    columns = [
        name
        for (name,) in query(tmp_path / "out/r.db", "SELECT name FROM pragma_table_info('records')")
    ]
    assert sorted(name.rstrip("_") for name in columns) == list(rows(tmp_path)[0])
    sql = (
        'SELECT threads, throughput_fps > 0, error NOTNULL, "tags_a""b", "tags_A""B_" FROM records'
    )
    assert query(tmp_path / "out/r.db", sql) == [
        (1, 1, 0, 1.5, "x'); --"),
        (2, None, 1, 1.5, "x'); --"),
    ]


def test_warm_up_runs_are_discarded(im, tmp_path):
    notes = tmp_path / "notes"
    run = sweep(2, repeats=2) | {"warmup": True, "warmup_runs": 2}
    write_scripted(tmp_path, f"load note {notes}; run note {notes}", run=run)
    measure(im)
    assert loads(notes) == 1 + 2 * 2 + 4
    assert notes.read_text().count("run") == (1 + 10 + 1) + 8 * (
        1 + 3 + 1
    )  # the last gives outputs
    assert [r["repeats"] for r in records(tmp_path)] == [2, 2]


@pytest.mark.parametrize(("in_file", "flags"), [(1.5, []), (3600, ["--cooldown", "1.5"])])
def test_the_pause_comes_between_runs_and_the_flag_overrides_it(im, tmp_path, in_file, flags):
    write_scripted(tmp_path, run=sweep(2) | {"cooldown_sec": in_file})
    im("run", *CONFIG, *flags)
    first, second = query(tmp_path / STORE, "SELECT samples FROM rounds ORDER BY result")
    starts_ns = [np.frombuffer(samples, "<i8")[::2] for (samples,) in (first, second)]
    assert starts_ns[1][0] - starts_ns[0][-1] >= 1.5e9


def test_no_pause_comes_before_the_first_run(im, tmp_path):
    write_scripted(tmp_path, run={"cooldown_sec": 3600})
    im("run", *CONFIG)


def test_ctrl_c_keeps_what_is_finished_and_cleans_up(im, tmp_path):
    script = f"load note {tmp_path}/notes; run threads=2 once {tmp_path}/flag hang"
    write_scripted(tmp_path, script, run=sweep(3), device={"cleanup_commands": "touch tidy"})
    with im.start("run", *CONFIG) as process:
        wait_until((tmp_path / "flag").exists)
        assert "another process is running 'r1'" in im("run", *CONFIG, status=1).stderr
        process.send_signal(signal.SIGINT)
        assert "--resume" in process.communicate()[1] and process.returncode == 130
    assert (tmp_path / "tidy").exists()
    done = im("report", *CONFIG, status=1)
    assert "[FAIL] report: 3 runs, 2 missing" in done.stdout
    assert re.findall(r"missing: local: m threads=(\d), repeat 0", done.stderr) == ["2", "3"]
    assert [r["returncode"] for r in records(tmp_path)] == [0]
    assert "3 runs (1 done earlier)" in measure(im, "--resume").stdout


def assert_each_once(store, count):
    assert query(store, "PRAGMA integrity_check") == [("ok",)]
    sql = "SELECT count(*), count(DISTINCT slot), sum(status = 'ok') FROM results"
    assert query(store, sql) == [(count, count, count)]
    assert query(store, "SELECT count(*) FROM rounds WHERE length(samples) = 3 * 16") == [(count,)]


def test_twenty_kills_lose_and_repeat_nothing(im_plain, tmp_path):
    notes = tmp_path / "notes"
    write_scripted(tmp_path, f"load note {notes}; run sleep 3000", run=sweep(40, repeats=3))
    dice = random.Random(0)
    for moment in range(20):
        before = loads(notes)
        with im_plain.start("all", *CONFIG, "--resume") as process:
            # The first kills fall before any run: into planning, and into making the store.
            while moment >= 6 and loads(notes) == before and process.poll() is None:
                time.sleep(0.002)
            time.sleep(dice.uniform(0, 0.05))
            process.kill()
        if (tmp_path / STORE).exists():
            done = im_plain("report", *CONFIG, status=None)
            whole = done.returncode == 0 or "some runs have no result" in done.stderr
            assert whole or (before == 0 and "has no results" in done.stderr)
    im_plain("all", *CONFIG, "--resume")
    assert [(r["threads"], r["repeats"]) for r in records(tmp_path)] == [
        (t, 3) for t in range(1, 41)
    ]
    assert_each_once(tmp_path / STORE, 120)


def test_a_full_disk_stops_the_run_and_loses_nothing(im_plain, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("no user namespaces, so no small disk")
    write_scripted(tmp_path, run=sweep(30))
    (tmp_path / "artifacts").mkdir()
    program = shlex.quote(str(im_plain.path))
    script = f"""
        mount -t tmpfs -o size=200k none artifacts
        {program} run -c e.yaml 2>full.txt || echo status $? >>full.txt
        cat /dev/zero >artifacts/filler 2>/dev/null || :
        {program} report -c e.yaml || cp out/r.json partial.json
        mount --options-mode ignore -o remount,size=20m artifacts
        {program} run -c e.yaml --resume && cp {STORE} kept.db"""
    subprocess.run([*private, "sh", "-ec", script], cwd=tmp_path, env=im_plain.env, check=True)
    said = (tmp_path / "full.txt").read_text()
    assert "disk is full" in said and "--resume" in said and "status 1" in said
    assert 0 < len(json.loads((tmp_path / "partial.json").read_text())) < 30
    assert_each_once(tmp_path / "kept.db", 30)


def test_commands_and_variables_reach_the_target_and_secrets_reach_no_file(im, tmp_path):
    device = {
        "setup_commands": ["echo up >> story"],
        "cleanup_commands": ["false", "echo down >> story"],
        "env_vars": {"IM_SCRIPT": f"load note {tmp_path}/story", "API_TOKEN": "${HIDDEN}"},
    }
    run = {"matrix": {"niter": [3], "env": ["MY_SECRET=${HIDDEN}"]}}
    write_scripted(tmp_path, device=device, run=run, report={"artifacts": {"save_logs": True}})
    done = im("all", *CONFIG, "-v", env={"HIDDEN": "hunter2"})
    assert re.fullmatch(r"up\n\d+ load .*\ndown\n", (tmp_path / "story").read_text())
    assert "command 1 of device.cleanup_commands" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr
    assert not [n for n in files_below(tmp_path) if b"hunter2" in (tmp_path / n).read_bytes()]
    write_scripted(tmp_path, device={"setup_commands": "echo no luck; exit 7"})
    measure(im, status=1)
    assert "exit status 7: no luck" in records(tmp_path)[0]["error"]


def test_the_options_of_the_report(im, tmp_path):
    report = {
        "sinks": [
            {"path": "out/r.json", "options": {"indent": 4}},
            {"path": "out/r.txt", "type": "csv", "options": {"sep": ";", "index": True}},
            "out/r.xlsx",
        ],
        "include_raw": True,
        "aggregation": {"metrics": ["load_ms"], "percentiles": [0.9]},
        "filters": {"max_latency": 250},
        "artifacts": {"save_logs": True, "save_stdout": True},
    }
    script = "load print hello; run threads=2 sleep 260000"
    write_scripted(tmp_path, script, run=sweep(2), report=report)
    measure(im)
    (kept,) = records(tmp_path)
    assert len(kept["samples_ms"]) == 3 and "hello" in kept["raw_output"]
    assert (kept["throughput_fps_p90"], kept["load_ms_max"]) == (
        kept["throughput_fps"],
        kept["load_ms"],
    )
    assert (tmp_path / "out/r.json").read_text().startswith('[\n    {\n        "model_name"')
    assert re.match(r"index;api;.*\n0;sync;", (tmp_path / "out/r.txt").read_text())
    logs = sorted((tmp_path / "artifacts/r1/logs").iterdir())
    assert ["hello" in path.read_text() for path in logs] == [True, False, True, False]


def test_a_sink_that_cannot_be_written_spares_the_others(im, tmp_path):
    write_scripted(tmp_path, report={"sinks": ["m.onnx/r.csv", "out/r.json"]})
    assert "run the step 'run' first" in im("report", *CONFIG, status=1).stderr
    assert "results are safe" in im("all", *CONFIG, status=1).stderr
    assert len(records(tmp_path)) == 1


def test_disabled_steps_are_skipped(im, tmp_path):
    write_scripted(tmp_path, run={"enabled": False})
    assert im("all", *CONFIG).stdout.count("skipped, as run.enabled is false") == 2
    write_scripted(tmp_path, report={"enabled": False})
    im("all", *CONFIG)
    assert (tmp_path / STORE).exists() and not (tmp_path / "out").exists()


def test_progress_shows_each_target_and_the_time_left(im, tmp_path):
    write_scripted(tmp_path, "run sleep 100000", run=sweep(3), device={"name": "bench-pc"})
    assert re.search(r"bench-pc: [12]/3, \d+ s left  m threads=", on_terminal(im, "run", *CONFIG))
    write_scripted(tmp_path)
    assert "0/1" not in on_terminal(im, "run", *CONFIG, env={"CI": "true"})


def test_real_runtimes_as_an_axis_with_profiles(im_plain, tmp_path):
    models.chain(tmp_path / "m.onnx", 2, batch="n")
    write(
        tmp_path,
        models=[{"path": "m.onnx", "input_shape": [2, 16, 16, 16]}],
        runtimes=["onnxruntime@1.20", "openvino"],
        run={"advanced": {"enable_profiling": True, "numa_node": 0}},
        report={"artifacts": {"save_profiling": True}},
    )
    measure(im_plain)
    old, new = records(tmp_path)
    assert (old["runtime"], old["runtime_version"], new["runtime"]) == (
        "onnxruntime",
        "1.20.1",
        "openvino",
    )
    assert (new["infer_precision"], new["nstreams"]) == ("", "") and new["effective"]["precision"]
    profiles = [json.loads(p.read_text()) for p in (tmp_path / "artifacts/r1/profiles").iterdir()]
    assert [profile["inputs"][0]["shape"][0] for profile in profiles] == [2, 2]
    assert all("conv0" in [layer["name"] for layer in profile["layers"]] for profile in profiles)


def installed_openvino(im):
    listed = im.json("runtimes")["runtimes"]
    library = next(entry["library"] for entry in listed if entry["name"] == "openvino")
    return {"enabled": False, "openvino_repo": library.rpartition("/")[0]}


def test_an_old_file_runs_on_an_installed_openvino(im_plain, tmp_path):
    models.relu(tmp_path / "m.onnx")
    matrix = {"niter": [5], "api": ["async"], "nireq": [2], "infer_precision": ["FP32", "INT8"]}
    write(
        tmp_path,
        build=installed_openvino(im_plain),
        run={"repeats": 2, "matrix": matrix, "options": {"keep_disturbed": True}},
    )
    measure(im_plain, status=1)
    works, refused = records(tmp_path)
    assert (works["runtime"], works["iterations"], works["effective"]["precision"]) == (
        "openvino",
        6,
        "f32",
    )
    sql = "SELECT throughput_fps, mean_ms, median_ms, min_ms, max_ms, requested FROM latest"
    first, second, *_ = query(tmp_path / STORE, sql)
    assert [works[key] for key in FIGURES] == pytest.approx(first[:5])
    assert works["median_ms"] == pytest.approx((first[2] + second[2]) / 2)
    assert {"threads": 4, "warmup": 1}.items() <= json.loads(first[5]).items()
    assert (refused["infer_precision"], refused["returncode"]) == ("INT8", 1)


def test_validating_models_names_each_fault(im, tmp_path):
    weights = {"w": [[0.5] * 8] * 400}
    node, port = models.node("Identity", ["w"], ["y"]), models.port("y", [400, 8])
    options = {"save_as_external_data": True, "location": "w.data"}
    models.save(tmp_path / "split.onnx", [node], [], [port], weights, **options)
    (tmp_path / "w.data").unlink()
    (tmp_path / "broken.onnx").write_text("no model")
    write_scripted(tmp_path)
    assert "[OK] m: m.onnx, onnx" in im("validate-models", *CONFIG).stdout
    write(tmp_path, models=["split.onnx", "broken.onnx", "absent.xml", "m.onnx"])
    done = im("validate-models", *CONFIG, status=1)
    assert re.findall(r"\[(\w+)\]", done.stdout) == ["FAIL", "FAIL", "FAIL", "OK"]
    assert "w.data" in done.stderr and not (tmp_path / "artifacts").exists()


def test_resuming_notices_new_content_in_an_input_folder(im, tmp_path):
    (tmp_path / "in").mkdir()
    np.save(tmp_path / "in/a.npy", np.zeros((1, 8), "f"))
    write_scripted(tmp_path, f"load note {tmp_path / 'notes'}", run={"options": {"input": "x=in"}})
    for changed, expected_loads in [(None, 1), (None, 1), ("a.npy", 2), ("b.npy", 3), (None, 3)]:
        if changed:
            np.save(tmp_path / "in" / changed, np.ones((1, 8), "f"))
        im("run", *CONFIG, "--resume")
        assert loads(tmp_path / "notes") == expected_loads


def test_an_input_on_an_axis_replaces_the_models_own(im, tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", np.zeros((1, 8), "f"))
    model = {"path": "m.onnx", "options": {"input": "a.npy"}}
    write_scripted(tmp_path, models=[model], run={"matrix": {"niter": [3], "input": ["b.npy"]}})
    im("run", *CONFIG)
    sources = "SELECT json_extract(document, '$.inputs[0].source') FROM results"
    assert query(tmp_path / STORE, sources) == [("b.npy",)]


def test_custom_flags_take_a_spelled_value_and_strict_refuses_unknown_ones(im, tmp_path):
    run = {"custom_args": "-reload false -no_warmup True", "options": {"warmup": 0}}
    write_scripted(tmp_path, run=run)
    im("run", *CONFIG, "--strict")
    ((requested,),) = query(tmp_path / STORE, "SELECT requested FROM measurements")
    assert not json.loads(requested).get("reload") and json.loads(requested)["no_warmup"]
    write_scripted(tmp_path, run={"custom_args": "-nthread 8"})
    assert "-nthread" in im("run", *CONFIG, "--strict", status=2).stderr


def test_threads_that_a_device_does_not_get_are_named(im_plain, tmp_path):
    models.relu(tmp_path / "m.onnx")
    matrix = {"niter": [3], "threads": [1], "device": ["CPU", "HETERO:CPU"]}
    write(tmp_path, build=installed_openvino(im_plain), run={"matrix": matrix})
    measure(im_plain)
    told = ["Not in force: threads=1." in json.dumps(r["warnings"]) for r in records(tmp_path)]
    assert told == [False, True]


def test_experiments_that_share_a_store_are_reported_apart(im, tmp_path):
    def choose(name):
        report = {"sinks": ["out/r.json", "out/r.html"], "artifacts": {"save_logs": True}}
        model = {"name": f"net-of-{name}", "path": "m.onnx"}
        write_scripted(tmp_path, project={"run_id": name}, models=[model], report=report)

    shared = [*CONFIG, "--store", "shared.db"]
    for name in "ab":
        choose(name)
        im("run", *shared)
    assert "1 run;" in im("report", *shared).stdout
    page = (tmp_path / "out/r.html").read_text()
    assert "net-of-b" in page and "net-of-a" not in page
    assert not [name for name in files_below(tmp_path / "artifacts") if "net-of-a" in name]
    choose("c")
    assert "no results with the run_id 'c'" in im("report", *shared, status=1).stderr
    assert [r["model_name"] for r in records(tmp_path)] == ["net-of-b"]
    before = (tmp_path / "shared.db").read_bytes()
    im("report", "--store", "shared.db", "-o", "shared.db", "--format", "csv", status=2)
    assert (tmp_path / "shared.db").read_bytes() == before


def test_another_file_gets_the_defaults_of_bench(im_plain, tmp_path):
    models.relu(tmp_path / "m.onnx")
    write(tmp_path, runtimes=["onnxruntime"], run={"matrix": {}})
    im_plain("run", *CONFIG)
    ((requested, processes),) = query(tmp_path / STORE, "SELECT requested, processes FROM latest")
    assert json.loads(requested) == {"runtime": "onnxruntime"} and processes > 1


def test_a_variable_that_holds_a_secret_is_hidden_under_any_name(im, tmp_path):
    env = {"CI_LICENSE": "it's hunter2", "BUILD_ID": "swordfish", "CARD_PIN": "7391", "N": "2"}
    variables = {"OMP_PLACES": "${CI_LICENSE}", "MODE": "${CARD_PIN}", "OMP_NUM_THREADS": "${N}"}
    key = "session.disable_prepacking"
    axes = {
        "env": ["HF_TOKEN=first-one", "HF_TOKEN=other-one"],
        "set": [f"{key}=${{BUILD_ID}}", f"{key}=0"],
    }
    write_scripted(
        tmp_path,
        device={"env_vars": variables | {"IM_SCRIPT": "load print got ${BUILD_ID}"}},
        run={"matrix": {"niter": [3]} | axes},
        package={"compression": "none"},
        report={
            "sinks": ["out/r.json", "out/r.csv", "out/r.html", "out/r.db"],
            "include_raw": True,
            "artifacts": {"save_logs": True, "save_stdout": True},
        },
    )
    done = im("all", *CONFIG, "-v", env=env)
    said = done.stdout + done.stderr + im("plan", *CONFIG, env=env).stdout
    written = [(tmp_path / n).read_bytes() for n in files_below(tmp_path) if n != "e.yaml"]
    for secret in ("hunter2", "swordfish", "MODE=7391", "first-one", "other-one"):
        assert secret not in said and not any(secret.encode() in content for content in written)
    found = records(tmp_path)
    assert len({r["case_id"] for r in found}) == 4
    assert "OMP_NUM_THREADS=2" in found[0]["requested"]["env"]
    assert "4 done earlier" in im("run", *CONFIG, "--resume", env=env).stdout
    changed = im("run", *CONFIG, "--resume", env=env | {"CARD_PIN": "7392"})
    assert "done earlier" not in changed.stdout


def test_the_values_of_vary_are_hidden_and_still_differ(im, tmp_path):
    model, runtime = scripted.model(tmp_path / "m.onnx"), scripted.runtime(tmp_path)
    vary = ["--vary", "env=HF_TOKEN=first-one,other-one", "--budget", "0.3", "--format", "json"]
    done = im("compare", model, "--runtime", runtime, *vary)
    assert "-one" not in done.stdout + done.stderr
    assert len(set(re.findall(r"env=HF_TOKEN=\*{3}(\w+)", done.stdout))) == 2
