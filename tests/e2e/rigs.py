"""Phones and boards for tests: the real adbd, OpenSSH and dropbear of tests/rigs.

    def test_it(im, rig):
        there = rig.enter(im)  # the same program, in the rig's private network
        there.json("bench", model, "--on", rig.phone1.on)

Every test finds /sys and the phones' settings as new. What was deployed stays, which saves time.
"""

import contextlib
import copy
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import PLAIN_BUILD, ROOT

RIGS = ROOT / "tests" / "rigs"
# Two phones, of which the first has su. board1 has OpenSSH and this system's /usr; board2 has
# dropbear and BusyBox.
NAMES = ["phone1", "phone2", "board1", "board2"]
END = "=end="


class UnavailableError(Exception):
    pass


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return found


class Machine:
    """`on` is for --on, `address` its serial or host, and `root` its / as this machine sees it."""

    def __init__(self, rig, name):
        self.rig = rig
        self.number = int(name[-1])
        phone = name.startswith("phone")
        self.address = f"127.0.0.1:700{self.number}" if phone else name
        self.on = f"{'adb' if phone else 'ssh'}:{self.address}"
        self.root = Path(rig.env["RIG_ADB" if phone else "RIG_SSH"]) / str(self.number)
        self.writable = "/data/local/tmp" if phone else "/home/bench"
        self.client = ["adb", "-s", self.address, "shell"] if phone else ["ssh", name]
        self.plugged = True
        self.as_new = self.settings()

    def path(self, name):
        return self.root / name.lstrip("/")

    def write(self, name, text):
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        mode = path.stat().st_mode
        path.chmod(mode | 0o200)
        path.write_text(f"{text}\n")
        path.chmod(mode)
        owner = self.root.stat()
        os.chown(path, owner.st_uid, owner.st_gid)

    @contextlib.contextmanager
    def replaced(self, name, text):
        """For a while, a file of the system has other text."""
        whole = self.path(name).read_text()
        self.path(name).write_text(text)
        try:
            yield
        finally:
            self.path(name).write_text(whole)

    def settings(self):
        """Every file of /sys and of the Android tools' state."""
        found = {}
        for top in ("sys", "data/state"):
            for folder, _, names in os.walk(self.root / top):
                for name in names:
                    with contextlib.suppress(FileNotFoundError), open(f"{folder}/{name}") as file:
                        found[file.name.removeprefix(str(self.root))] = file.read().rstrip("\n")
        return found

    def changed(self):
        now = self.settings()
        names = now | self.as_new
        return {name: now.get(name) for name in names if now.get(name) != self.as_new.get(name)}

    def shell(self, command):
        return self.rig.run(*self.client, command).stdout

    def runners(self):
        """The arguments of each supervisor and worker that is alive on it, by process id."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = (process / "cmdline").read_bytes().decode(errors="replace").split("\0")
                if {"--serve", "--worker"} & set(words) and self.root.samefile(process / "root"):
                    found[int(process.name)] = words
        return found

    def files(self, folder="/"):
        """Every file and link below a folder, but for the system's own."""
        found = set()
        for parent, folders, names in os.walk(self.path(folder)):
            folders[:] = [name for name in folders if name not in {"sys", "system", "usr", "etc"}]
            found |= {f"{parent}/{name}".removeprefix(str(self.root)) for name in names}
        return found

    def unplug(self):
        self.rig.control(f"kill -KILL $(cat {self.root}.pid)")
        self.plugged = False

    def plug(self):
        self.rig.control(f"{self.root.parent}/start {self.number}")
        self.plugged = True

    def reset(self):
        if not self.plugged:
            self.plug()
        for name in self.changed():
            if name in self.as_new:
                self.write(name, self.as_new[name])
            else:
                self.path(name).unlink()


class Rig:
    """Lives until its shell's input is closed, so also no longer than this process."""

    def __init__(self, folder, phones=2, boards=2, **env):
        self.runners = folder / "runners"
        self.log = folder / "rig.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [RIGS / "rig-adb", RIGS / "rig-ssh", "bash"],
                env=os.environ | {"RIG_PHONES": str(phones), "RIG_BOARDS": str(boards)} | env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                bufsize=1,
            )
        lines = self.control("env | grep -E '^(RIG_|ADB_|ANDROID_ADB_)'").splitlines()
        self.env = dict(line.split("=", 1) for line in lines)
        self.password = self.env["RIG_PASSWORD"]
        self.ssh_folder = Path(self.env["RIG_SSH"])
        pid = Path(self.env["RIG_TOP"], "pid").read_text().strip()
        self.network = os.readlink(f"/proc/{pid}/ns/net")
        as_user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        self.prefix = ["nsenter", "--target", pid, "--net", *as_user]
        names = [f"phone{i + 1}" for i in range(phones)] + [f"board{i + 1}" for i in range(boards)]
        self.machines = {name: Machine(self, name) for name in names}
        vars(self).update(self.machines)
        # The sanitized runner needs libraries that these machines lack.
        native = self.runners / f"linux-{os.uname().machine}"
        native.mkdir(parents=True)
        (native / "infermeter-runner").symlink_to(PLAIN_BUILD / "infermeter-runner")

    def control(self, command):
        """Runs a shell command with power over the rig, such as `ip link set lo down`."""
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{{ {command}; }} </dev/null; echo {END} $?\n")
        output = ""
        while not (line := self.process.stdout.readline()).startswith(END):
            if not line:
                raise UnavailableError(self.log.read_text())
            output += line
        assert line.split()[1] == "0", f"{command}: {self.log.read_text()}"
        return output

    def command_lines(self):
        """Those of every process in the rig's network, by process id."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(process / "ns/net") == self.network:
                    found[int(process.name)] = (process / "cmdline").read_text(errors="replace")
        return found

    def environment(self, base):
        foreign = {"ANDROID_SERIAL", "ADB_SERVER_SOCKET", "SSH_ASKPASS", "INFERMETER_SSH_PASSWORD"}
        env = {key: value for key, value in base.items() if key not in foreign} | self.env
        env["PATH"] = f"{self.ssh_folder}/bin{os.pathsep}{base['PATH']}"
        # A loaded machine must not pass for a lost link.
        return env | {"INFERMETER_RUNNERS": str(self.runners), "INFERMETER_LINK_TIMEOUT": "60"}

    def enter(self, program):
        inside = copy.copy(program)
        inside.prefix = self.prefix
        inside.env = self.environment(program.env)
        return inside

    def run(self, *words, **options):
        """Any other program, in the rig's network."""
        defaults = {"stdin": subprocess.DEVNULL, "env": self.environment(os.environ)}
        done = subprocess.run(
            [*self.prefix, *map(str, words)], capture_output=True, text=True, **defaults | options
        )
        assert done.returncode == 0, f"{shlex.join(map(str, words))}: {done.stdout}{done.stderr}"
        return done

    def wrap(self, folder, tool, script):
        """An environment in which bash runs `script` in place of a tool, with that as $real."""
        path = self.environment(os.environ)["PATH"]
        wrapper = folder / "wrappers" / tool
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(f"#!/bin/bash\nreal={shutil.which(tool, path=path)}\n{script}\n")
        wrapper.chmod(0o755)
        return {"PATH": f"{wrapper.parent}{os.pathsep}{path}"}

    def close(self):
        self.process.communicate()


@pytest.fixture(scope="session")
def shared_rig(tmp_path_factory):
    try:
        started = Rig(tmp_path_factory.mktemp("rig"))
    except UnavailableError as error:
        pytest.skip(f"NO PHONE OR BOARD IS TESTED, as the rigs do not start here: {error}")
    yield started
    started.close()


@pytest.fixture
def rig(shared_rig):
    yield shared_rig
    for machine in shared_rig.machines.values():
        machine.reset()
