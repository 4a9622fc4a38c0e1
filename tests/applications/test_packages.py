import json
import ssl
import subprocess
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ossbridge import Bridge, Settings
from support.scripted import say, shell

WHEEL = {
    "tiny.py": "",
    "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
    "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "tiny-1.0.dist-info/RECORD": "",
}
CERTIFY = """
new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
$new -subj /CN=authority -keyout authority.key -out authority.pem
$new -subj /CN=index.test -keyout key -out pem -CA authority.pem -CAkey authority.key \
    -addext subjectAltName=DNS:index.test,DNS:other.test -addext basicConstraints=CA:FALSE
"""
INSTALLS = {
    "pip": (
        "{python} -m pip install --disable-pip-version-check --retries 1 -t got -i {url}/simple tiny",
        "got/tiny.py",
    ),
    "uv": ("uv pip install -p {python} --target got --default-index {url}/simple tiny", "got/tiny.py"),
    "npm": ("npm install --prefix . --no-audit --registry {url} tiny", "node_modules/tiny/package.json"),
}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        self.server.seen.append(self.headers["Host"])


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Serves one Python and one npm package over HTTPS, as index.test and as other.test."""
    folder, package = tmp_path / "index", {"name": "tiny", "version": "1.0.0"}
    (folder / "simple/tiny").mkdir(parents=True)
    with zipfile.ZipFile(folder / "simple/tiny/tiny-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in WHEEL.items():
            wheel.writestr(name, text)
    (folder / "package.json").write_text(json.dumps(package))
    with tarfile.open(folder / "tiny.tgz", "w:gz") as archive:
        archive.add(folder / "package.json", "package/package.json")
    versions = {"1.0.0": {**package, "dist": {"tarball": "https://index.test:8443/tiny.tgz"}}}
    (folder / "tiny").write_text(json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}))
    subprocess.run(["sh", "-ec", CERTIFY], cwd=folder, check=True, capture_output=True)
    for name in ("SSL_CERT_FILE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"):
        monkeypatch.setenv(name, str(folder / "authority.pem"))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "pem", folder / "key")
    with ThreadingHTTPServer(("127.0.0.2", 8443), partial(Quiet, directory=folder)) as server:
        server.socket, server.seen = tls.wrap_socket(server.socket, server_side=True), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("command", "result"), INSTALLS.values(), ids=INSTALLS)
async def test_a_package_comes_from_the_named_index_and_no_other(index, installed, model, project, command, result):
    async def install_from(host):
        model.play(shell(command.format(python=installed / "tools/bin/python", url=f"https://{host}:8443")), say("So."))
        return await bridge.run("Install tiny", cwd=project, mode="auto")

    async with Bridge(Settings.load(sandbox_hosts=["index.test:8443", "127.0.0.2:8443"])) as bridge:
        refused = await install_from("other.test")
        assert not (project / result).exists() and not index.seen
        assert "It needs other.test:8443, which the sandbox does not let through" in model.last_message()
        assert any('add "other.test:8443" to sandbox_hosts' in warning for warning in refused.warnings)
        allowed = await install_from("index.test")
    assert (project / result).exists(), model.last_message()
    assert not [warning for warning in allowed.warnings if "sandbox" in warning]
