"""Bare machines, and what the packages link. scripts/check-install tries the packages."""

import os
import re
import ssl
import subprocess

from harness import ROOT
from test_hub import MODEL, hub  # noqa: F401


def test_an_unknown_certificate_is_refused_with_advice_that_works(im_new, hub):  # noqa: F811
    pem = im_new.folder / "own.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub"
    make += " -addext subjectAltName=IP:127.0.0.1 -keyout own.pem -out own.pem"
    subprocess.run(make.split(), cwd=im_new.folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = hub.servers["hub"]
    server.socket = context.wrap_socket(server.socket, server_side=True)
    im_new.env["HF_ENDPOINT"] = hub.url.replace("http", "https")
    assert "CURL_CA_BUNDLE" in im_new("graph", MODEL, status=1).stderr and hub.requests == []
    im_new("graph", MODEL, env={"CURL_CA_BUNDLE": str(pem)})


def test_without_curl_the_error_says_what_to_install(im_new):
    assert "apt install curl" in im_new("graph", MODEL, env={"PATH": "/none"}, status=1).stderr


def test_a_build_names_all_missing_libraries_and_the_wheel_links_each_without_gpl(tmp_path):
    # As on a machine that has none.
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"]
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", *nowhere],
        env=os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""},
        capture_output=True,
        text=True,
    )
    advised = set(re.search("sudo apt install (.*)", done.stderr)[1].split())
    assert done.returncode and {"libglib2.0-dev", "libcsv-dev", "libnanopb-dev"} < advised
    assert advised <= set((ROOT / "scripts/common.sh").read_text().split())
    lines = (ROOT / "packaging/manylinux/libraries.txt").read_text().splitlines()
    rows = [line.split(maxsplit=2) for line in lines if not line.startswith("#")]
    linked = {re.sub(r"^source:|\d?-dev$", "", package) for package, _, _ in rows}
    assert {re.sub(r"\d?-dev$", "", package) for package in advised} <= linked
    assert [row for row in rows if re.search(r"\bA?GPL", row[2])] == []
