"""Bare machines, and what the packages link. scripts/check-install tries the packages."""

import os
import re
import ssl
import subprocess
import sys

import pytest
from harness import ROOT
from test_hub import MODEL, TOKEN, cached, hub  # noqa: F401


@pytest.fixture
def bare(im_new, hub, tmp_path):  # noqa: F811
    """The hub of `im_new`, which has a Python but no curl."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "python3").symlink_to(os.path.realpath(sys.executable))
    im_new.env["PATH"] = str(folder)
    return hub


def test_without_curl_a_cut_download_goes_on_and_the_token_stays_with_the_hub(im_new, bare):
    bare.token = im_new.env["HF_TOKEN"] = TOKEN
    bare.spoil = lambda body: body[:1000]
    said = im_new("graph", MODEL, status=1).stderr
    assert "bytes remaining" in said and "Signature" not in said and cached(im_new) == {}
    bare.spoil = lambda body: body
    im_new("graph", MODEL)
    assert [asked for _, asked in bare.downloads()] == [None, "bytes=1000-"]
    assert cached(im_new)["model.onnx"] == bare.model
    sent = {(server, headers.get("Authorization")) for server, _, _, headers in bare.requests}
    assert sent == {("hub", f"Bearer {TOKEN}"), ("storage", None)}
    assert "refuses HF_TOKEN" in im_new("graph", MODEL, env={"HF_TOKEN": "x"}, status=1).stderr


def test_without_curl_a_mirror_gets_its_login_and_its_refusal_is_an_error(im_new, bare):
    mirror = bare.url.replace("//", "//me:open%20sesame@")
    env = {"INFERMETER_MAVEN_URL": mirror, "INFERMETER_HOME": str(im_new.folder / "other")}
    said = im_new("runtimes", "install", "litert", "--arch", "arm64-v8a", env=env, status=1).stderr
    assert "404" in said and "sesame" not in said
    assert bare.requests[0][3]["Authorization"] == "Basic bWU6b3BlbiBzZXNhbWU="


@pytest.mark.parametrize("with_curl", [True, False])
def test_an_unknown_certificate_is_refused_with_advice_that_works(im_new, bare, with_curl):
    pem = im_new.folder / "own.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub"
    make += " -addext subjectAltName=IP:127.0.0.1 -keyout own.pem -out own.pem"
    subprocess.run(make.split(), cwd=im_new.folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    server = bare.servers["hub"]
    server.socket = context.wrap_socket(server.socket, server_side=True)
    im_new.env["HF_ENDPOINT"] = bare.url.replace("http", "https")
    if with_curl:
        im_new.env["PATH"] = os.defpath
    assert "CURL_CA_BUNDLE" in im_new("graph", MODEL, status=1).stderr and bare.requests == []
    im_new("graph", MODEL, env={"CURL_CA_BUNDLE": str(pem)})


def test_with_no_way_to_download_the_error_says_what_to_install(im_new, bare):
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
