"""Where things are, and how tests start the program."""

import contextlib
import fcntl
import hashlib
import json
import os
import pty
import struct
import subprocess
import termios
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Tests drive the sanitized build, unless memory figures or another machine need the plain one.
BUILD = Path(os.environ.get("IM_TEST_BUILD", ROOT / "build-sanitized"))
PLAIN_BUILD = Path(os.environ.get("IM_TEST_PLAIN_BUILD", ROOT / "build"))
CORPUS = Path(os.environ.get("IM_TEST_CORPUS", ROOT.parent / "shared" / "corpus"))
# Downloads that outlive a checkout.
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "infermeter-dev"
LIMITS = ROOT / "tests" / "data" / "peak.json"
SANITIZER_EXIT = 99


class Program:
    """The program with its own working folder, home and lock."""

    def __init__(self, build, folder, home, **env):
        self.path = build / "infermeter"
        self.prefix = []  # a command that starts it, as in rigs.py
        self.folder = folder
        self.home = home
        self.env = {
            key: value
            for key, value in os.environ.items()
            if key not in {"CI", "NO_COLOR", "VIRTUAL_ENV", "CONDA_PREFIX", "INTEL_OPENVINO_DIR"}
            and key not in {"HF_TOKEN", "HF_HUB_OFFLINE"}
        }
        # Runtimes of an active Python environment would be found too.
        self.env["PATH"] = os.pathsep.join(
            folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(CACHE)
        )
        self.env.update(
            INFERMETER_HOME=str(home),
            # Made-up limits, which spare each profile the measuring of real ones.
            INFERMETER_PEAK=str(LIMITS),
            INFERMETER_MAVEN_URL=(Path(folder) / "no-maven").as_uri(),
            INFERMETER_LLAMACPP_URL=(Path(folder) / "no-releases").as_uri(),
            HF_ENDPOINT=(Path(folder) / "no-hub").as_uri(),
            ASAN_OPTIONS=f"exitcode={SANITIZER_EXIT}",
            UBSAN_OPTIONS=f"exitcode={SANITIZER_EXIT}:print_stacktrace=1",
            **env,
        )

    def start(self, *args, env=None, **options):
        defaults = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [*self.prefix, self.path, *map(str, args)],
            env=self.env | (env or {}),
            **{"cwd": self.folder, "encoding": "utf-8"} | defaults | options,
        )

    def __call__(self, *args, status=0, timeout=120, **options):
        """Runs to the end and checks the exit status; `status=None` accepts any but a crash."""
        with self.start(*args, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        done = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        story = f"{args} gave {done.returncode}\n{stderr}\n{(stdout or '')[:300]}"
        assert done.returncode >= 0 and done.returncode != SANITIZER_EXIT, story
        assert status is None or done.returncode == status, story
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "--format", "json", **options).stdout)


def fuzz(name, seeds, runs=2000):
    """Runs tests/fuzz/fuzz_<name>.c on the seed files and on seeded mutations of them."""
    # scripts/fuzz starts from these.
    kept = BUILD / "fuzz" / "seeds" / name
    kept.mkdir(parents=True, exist_ok=True)
    for content in (Path(seed).read_bytes() for seed in seeds):
        (kept / hashlib.sha1(content).hexdigest()).write_bytes(content)
    done = subprocess.run(
        [BUILD / "fuzz" / f"fuzz_{name}", str(runs), *seeds],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
    )
    assert done.returncode == 0 and f"{runs} runs" in done.stdout, done.stderr[-4000:]


def on_terminal(program, *args, env=None):
    """Runs with stdout and stderr on a 100-column terminal, and returns all that it showed."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 100, 0, 0))
    env = {"TERM": "xterm", "LC_ALL": "C.UTF-8"} | (env or {})
    shown = b""
    with program.start(*args, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        # Linux reports the closing of the other end as an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


def warning_codes(result):
    return [warning["code"] for warning in result["warnings"]]
