"""Stands in for curl where there is none, as in slim containers, which do have a Python.

It reads the config that download.c writes for curl, and answers as curl would.
"""

import base64
import http.client
import json
import os
import ssl
import string
import sys
import urllib.error
import urllib.parse
import urllib.request
from typing import IO, Any, Dict  # noqa: UP035 (the machine's Python may be old)

Config = Dict[str, str]  # noqa: UP006
TIMEOUT_S = 60
CURL_BAD_CERTIFICATE = 60


class EveryAnswer(urllib.request.HTTPErrorProcessor):
    """Neither follows a redirect nor raises for a status."""

    def http_response(self, request: Any, response: Any) -> Any:
        return response

    https_response = http_response


def read_config() -> Config:
    lines = (os.fsdecode(line).rstrip("\n").partition(" = ") for line in sys.stdin.buffer)
    return {name: json.loads(value or '""', strict=False) for name, _, value in lines}


def request_of(config: Config) -> urllib.request.Request:
    url = urllib.parse.urlsplit(urllib.parse.quote(config["url"], string.punctuation))
    if url.scheme not in config["proto"].lstrip("=").split(","):
        raise OSError(f"the protocol '{url.scheme}' is not supported")
    login, _, host = url.netloc.rpartition("@")
    request = urllib.request.Request(
        url._replace(netloc=host).geturl(), method="HEAD" if "head" in config else "GET"
    )
    if login:
        secret = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
        request.add_unredirected_header("Authorization", f"Basic {secret}")
    if "header" in config:
        request.add_unredirected_header(*config["header"].split(": ", 1))
    if "range" in config:
        request.add_header("Range", f"bytes={config['range']}")
    request.add_header("User-Agent", config.get("user-agent", "infermeter"))
    return request


def copy(answer: Any, stream: IO[bytes]) -> None:
    for block in iter(lambda: answer.read1(1 << 20), b""):
        stream.write(block)
        stream.flush()
    if getattr(answer, "length", None):
        raise OSError(f"the transfer ended with {answer.length} bytes remaining")


def fetch(config: Config) -> None:
    context = ssl.create_default_context(cafile=os.environ.get("CURL_CA_BUNDLE") or None)
    handlers: Any = [] if "location" in config else [EveryAnswer]
    opener = urllib.request.build_opener(urllib.request.HTTPSHandler(context=context), *handlers)
    answer = opener.open(request_of(config), timeout=TIMEOUT_S)
    if "output" in config:
        with open(config["output"], "wb") as stream:
            copy(answer, stream)
        return
    headers = "".join(f"{name}: {value}\n" for name, value in answer.headers.items())
    sys.stdout.buffer.write(f"HTTP/1.1 {answer.status}\n{headers}\n".encode("latin-1"))
    sys.stdout.buffer.flush()
    copy(answer, sys.stdout.buffer)


def main() -> int:
    try:
        fetch(read_config())
        return 0
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error.reason if type(error) is urllib.error.URLError else error
    # The text of the other kinds may quote the URL, with its secrets.
    said = cause if isinstance(cause, (OSError, str)) else type(cause).__name__
    print(f"python3: {said}", file=sys.stderr)
    return CURL_BAD_CERTIFICATE if "CERTIFICATE_VERIFY_FAILED" in str(said) else 1


sys.exit(main())
