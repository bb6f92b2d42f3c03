"""A stand-in for Hugging Face on loopback, with the headers and redirects of the real hub."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

REPOSITORY = "maker/net"


def is_large(path):
    return not path.endswith(".json")


def checksum(path, content):
    if is_large(path):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


class Hub:
    """One repository. Its large files come from a second server, as from the hub's storage."""

    def __init__(self):
        self.commits, self.branches = {}, {}
        self.requests = []  # (server, method, path, headers)
        self.token = None  # that the repository needs
        self.refusal = None  # (status, headers) of every answer
        self.ranges = self.sizes = True
        self.spoil = lambda body: body  # what the storage sends of a body that it announced
        self.stall = None  # an Event that the storage waits for after that
        self.servers = {name: self._serve(name) for name in ["hub", "storage"]}
        self.url = self.address("hub")

    def address(self, server):
        return f"http://127.0.0.1:{self.servers[server].server_port}"

    def commit(self, files, branch="main"):
        commit = hashlib.sha1(repr((files, len(self.commits))).encode()).hexdigest()
        self.commits[commit], self.branches[branch] = files, commit
        return commit

    def downloads(self):
        """The path and range of each request for a large file."""
        return [
            (path.split("/", 2)[2], headers.get("Range"))
            for server, _, path, headers in self.requests
            if server == "storage"
        ]

    def close(self):
        for server in self.servers.values():
            server.shutdown()
            server.server_close()

    def _serve(self, name):
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                path = urlsplit(self.path).path
                hub.requests.append((name, self.command, unquote(path), dict(self.headers)))
                status, headers, body = getattr(hub, f"_{name}")(path, self.headers)
                self.send_response(status)
                for key, value in (headers | {"Content-Length": len(body)}).items():
                    self.send_header(key, value)
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(hub.spoil(body) if name == "storage" else body)
                if name == "storage" and hub.stall:
                    hub.stall.wait(60)

            do_GET = do_HEAD = answer

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    def _hub(self, path, headers):
        if self.refusal:
            return *self.refusal, b""
        if path.startswith("/maker/renamed/"):
            return 307, {"Location": path.replace("renamed", "net", 1)}, b""
        given = headers.get("Authorization")
        if self.token and given != f"Bearer {self.token}":
            return 401, {"X-Error-Message": f"Invalid credentials: {given}"}, b""
        found = re.fullmatch(rf"(/api/models)?/{REPOSITORY}/\w+/([^/]+)/?(.*)", path)
        if not found:
            return 404 if given else 401, {"X-Error-Code": "RepoNotFound"}, b""
        revision, name = unquote(found[2]), unquote(found[3])
        commit = self.branches.get(revision, revision)
        if (files := self.commits.get(commit)) is None:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if found[1]:
            siblings = [{"rfilename": key, "size": len(value)} for key, value in files.items()]
            return 200, {}, json.dumps({"sha": commit, "siblings": siblings}).encode()
        described = {"X-Repo-Commit": commit}
        if name not in files:
            return 404, described | {"X-Error-Code": "EntryNotFound"}, b""
        tag = f'"{checksum(name, files[name])}"'
        if not is_large(name):
            return 200, described | {"ETag": tag}, files[name]
        described["X-Linked-Etag"] = tag
        if self.sizes:
            described["X-Linked-Size"] = len(files[name])
        location = f"{self.address('storage')}/{commit}/{quote(name)}?Signature=signed"
        return 302, described | {"Location": location}, b"Found"

    def _storage(self, path, headers):
        _, commit, name = unquote(path).split("/", 2)
        body = self.commits[commit][name]
        if not (self.ranges and headers.get("Range")):
            return 200, {}, body
        start = int(re.fullmatch(r"bytes=(\d+)-", headers["Range"])[1])
        return 206, {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}, body[start:]
