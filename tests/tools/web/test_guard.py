import gzip
import itertools
import ssl
import subprocess
import threading
import tracemalloc

import pytest

from ossbridge.workspace.commands.network.addresses import is_public
from support.outside import program
from support.scripted import call

pytestmark = pytest.mark.offline

PUBLIC = "93.184.216.34"
REFUSED = "private or local address"


def fetch(url, **more):
    return call("web_fetch", url=url, **more)


def test_only_addresses_of_the_public_internet_count_as_public():
    private = """127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 192.0.0.100 224.0.0.1
        255.255.255.255 :: ::1 fe80::1%lo fc00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1
        2002:a00:1:: 2001::1"""
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, (PUBLIC, "2606:2800:220:1::1", f"64:ff9b::{PUBLIC}")))


async def test_a_local_address_is_refused_however_it_is_spelt(web):
    web.names |= {"inside.test": [["127.0.0.1"]], "both.test": [[PUBLIC, "127.0.0.1"]]}
    port = web.url.rsplit(":", 1)[1]
    hosts = ("127.0.0.1", "127.1", "2130706433", "0x7f000001", "[::ffff:127.0.0.1]", "inside.test", "both.test")
    results = await web.browse(*(fetch(f"http://{host}:{port}/") for host in hosts))
    assert [REFUSED in result for result in results] == [True] * len(hosts)
    assert web.requests == web.dialled == []


async def test_the_address_that_was_checked_is_the_one_that_is_dialled(web, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", web.url)
    web.names["docs.test"] = [[PUBLIC], ["127.0.0.1"]]
    web.page("/a", "", status=302, Location="/b")
    assert REFUSED in (await web.browse(fetch("http://docs.test/a")))[0]
    assert (web.dialled, web.requests) == ([PUBLIC], [("docs.test", "/a")])


async def test_a_certificate_is_checked_against_the_name_not_the_address(web, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=docs.test -addext subjectAltName=DNS:docs.test"
    subprocess.run([program("openssl"), *request.split(), "-out", certificate, "-keyout", key], capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    web.server.socket = context.wrap_socket(web.server.socket, server_side=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    web.page("/a", "Safe", "text/plain")
    web.page("/away", "", status=302, Location="https://other.test/a")
    right, wrong = await web.browse(fetch("docs.test/a"), fetch("https://docs.test/away"))
    assert "L0: Safe" in right
    assert "not valid for 'other.test'" in wrong


async def test_every_redirect_is_checked(web, project):
    (project / "a.txt").write_text("mine")
    targets = {
        "/in": f"{web.url}/end",
        "/file": (project / "a.txt").as_uri(),
        "/loop": "/loop",
        "/out": "//other.test/end",
    }
    for path, target in targets.items():
        web.page(path, itertools.repeat(b"x" * 65536), status=302, Location=target)
    web.page("/end", "Arrived", "text/plain")
    inward, to_file, loop, outward = await web.browse(*(fetch(f"http://docs.test{path}") for path in targets))
    assert REFUSED in inward
    assert "Give an http or https URL" in to_file
    assert "redirects more than 10 times" in loop
    assert "(http://other.test/end)" in outward
    assert [host for host, path in web.requests if path == "/end"] == ["other.test"]


async def test_only_plain_http_urls_are_taken(web, project):
    urls = (
        project.as_uri(),
        "ftp://docs.test/",
        "http://a:b@docs.test/",
        "http://",
        "http://docs.test:99999/",
        "http://[",
    )
    assert all("Give an http or https URL" in result for result in await web.browse(*map(fetch, urls)))
    assert web.dialled == []


async def test_size_is_capped_after_decompression(web):
    bomb = gzip.compress(b"a" * 10_000_000) * 100
    web.page("/bomb", bomb, "text/plain", Content_Encoding="gzip")
    web.page("/endless", itertools.repeat(b"b" * 65536), "text/plain")
    tracemalloc.start()
    try:
        results = await web.browse(*(fetch(f"http://docs.test{path}", pattern="MiB") for path in web.pages))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert all("Only the first 4 MiB" in result for result in results)
    assert peak < 200_000_000


async def test_time_is_capped_though_bytes_keep_coming(web, monkeypatch):
    monkeypatch.setattr("ossbridge.tools.web.fetch.SECONDS", 0.3)
    web.page("/drip", (threading.Event().wait(0.02) or b"x" for _ in itertools.count()), "text/plain")
    assert "did not send the page in time" in (await web.browse(fetch("http://docs.test/drip")))[0]
