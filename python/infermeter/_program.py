"""Finds and runs the program."""

from __future__ import annotations

import functools
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from ._result import Result, Results

ERROR_MARK = "infermeter: "


class Error(Exception):
    """The program failed. `result` holds what it measured until then, or None."""

    def __init__(self, message: str, status: int = 1, result: Result | Results | None = None):
        super().__init__(message)
        self.status = status
        self.result = result


class UsageError(Error, ValueError):
    """A wrong option or value."""

    def __init__(self, message: str, status: int = 2, result: Result | Results | None = None):
        super().__init__(message, status, result)


def program() -> str:
    path = os.environ.get("INFERMETER_PROGRAM") or str(Path(__file__).parent / "bin" / "infermeter")
    if not os.access(path, os.X_OK):
        raise Error(f"there is no program at {path}; install infermeter with pip")
    return path


def environment() -> dict[str, str]:
    """Lets the program find the runtimes and the pip of this Python, active or not."""
    return os.environ | {
        "INFERMETER_PYTHON_PATH": os.pathsep.join(map(str, sys.path)),
        "PATH": os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)]),
    }


def main(name: str = "infermeter") -> NoReturn:
    """Becomes the program."""
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execve(program(), [name, *sys.argv[1:]], environment())


def vpu_profile() -> NoReturn:
    main("vpu_profile")


def ovmobilebench() -> NoReturn:
    main("ovmobilebench")


def _take_errors(stream: IO[bytes]) -> str:
    """Passes notices and warnings on as they come, and returns the errors."""
    errors = []
    in_error = False
    for raw in stream:
        line = raw.decode(errors="replace")
        in_error = line.startswith(ERROR_MARK) or (in_error and line.startswith("  "))
        if in_error:
            errors.append(line.removeprefix(ERROR_MARK))
        else:
            print(line, end="", file=sys.stderr, flush=True)
    return "".join(errors).rstrip()


def run(words: Sequence[str], stdout: IO[bytes]) -> tuple[int, str]:
    """Returns the exit status and the error messages. No process outlives an exception."""
    if any("\0" in word for word in words):
        raise UsageError("an argument holds a zero byte")
    arguments = b"".join(os.fsencode(word) + b"\0" for word in words)
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [program(), "__call"], stdin=pipe, stdout=stdout, stderr=pipe, env=environment()
    ) as process:
        assert process.stdin and process.stderr
        try:
            process.stdin.write(arguments)
            process.stdin.close()
            errors = _take_errors(process.stderr)
            return process.wait(), errors
        except BaseException:
            # The program then ends its workers and restores the device.
            process.terminate()
            try:
                process.stderr.read()
                process.wait()
            finally:
                process.kill()
            raise


@functools.cache
def describe(command: str) -> dict[str, Any]:
    """The command's rows of the option table, and its formats."""
    done = subprocess.run([program(), "__options", command], capture_output=True, text=True)
    if done.returncode:
        kind = UsageError if done.returncode == 2 else Error
        raise kind(done.stderr.removeprefix(ERROR_MARK).rstrip(), done.returncode)
    return dict(json.loads(done.stdout))
