"""Every name leads to this test's own server on loopback."""

import contextlib
import gzip
import re
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from galley.events import Question, ToolFinished
from galley.scripted.replies import call, reply
from galley.web import fetching
from galley.web.markdown import markdown
from tests.support.documents import pdf
from tests.support.pictures import PIXEL
from tests.support.programs import require

HTML = {"Content-Type": "text/html"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.headers['Host'].partition(':')[0]} {self.path}")
        status, headers, body = self.server.pages.get(self.path, (200, {}, b"Hello"))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(OSError):
            while body is None and not self.server.closing.wait(0.02):
                self.wfile.write(b"drip")
            self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.requests, self.lookups, self.closing = {}, [], [], threading.Event()

    def url(self, host, path="/"):
        return f"http://{host}:{self.server_port}{path}"


@pytest.fixture
def site(monkeypatch):
    """The address of a name that ends in `.public.test` passes for a public one."""

    async def resolve(host, port):
        assert port == server.server_port
        server.lookups.append(host)
        return ["127.0.0.1"]

    with Site() as server:
        monkeypatch.setattr(fetching, "resolve", resolve)
        monkeypatch.setattr(fetching, "is_public", lambda _: server.lookups[-1].endswith(".public.test"))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


async def get(project, *urls, **arguments):
    await project.run(*(call("http_get", url=url, **arguments) for url in urls), "Done.")
    return project.of(ToolFinished)[-1]


async def test_a_host_is_asked_about_once_and_again_when_a_redirect_leaves_it(galley, site):
    first, second = site.url("a.public.test", "/go?q=1"), site.url("b.public.test", "/end")
    site.pages = {"/go?q=1": (302, {"Location": "/on"}, b""), "/on": (301, {"Location": second}, b"")}
    project = galley(answers=["allow", "allow"])
    result = await get(project, site.url("A.public.test", "/go?q=1#part"), first)
    assert result.output == f"URL: {second}\nDomain: b.public.test\n\nHello"
    one, two = project.of(Question)
    assert first in one.text
    assert second in two.text
    assert "a.public.test redirects" in two.text
    assert site.requests[:3] == ["a.public.test /go?q=1", "a.public.test /on", "b.public.test /end"]


@pytest.mark.parametrize(("answer", "questions"), [("allow", 2), ("session", 1), ("always", 1)])
async def test_how_long_an_answer_lasts(galley, site, answer, questions):
    project = galley(answers=[answer] * 2)
    together = reply(*(call("http_get", url=site.url("a.public.test", path)) for path in ("/1", "/2")))
    for _ in range(2):
        await project.run(together, "Done.")
    assert (len(project.of(Question)), len(site.requests)) == (questions, 4)


async def test_a_pdf_arrives_as_text(galley, site):
    site.pages = {"/": (200, {"Content-Type": "application/octet-stream"}, pdf("Refunds take nine days"))}
    assert "nine days" in (await get(galley(answers=["allow"]), site.url("a.public.test"))).output


async def test_nothing_leaves_before_approval_or_from_a_reply_that_ends_badly(galley, site):
    project = galley(answers=["deny"], allow_hosts=["b.public.test"])
    void = reply(call("http_get", url=site.url("b.public.test")), stop="max_tokens")
    await project.run(void, call("http_get", url=site.url("a.public.test")), "Done.")
    assert "not approved" in project.of(ToolFinished)[-1].output
    assert site.lookups == site.requests == []


@pytest.mark.parametrize(
    ("host", "options", "reached"),
    [
        ("a.public.test", {"allowed": ["network"]}, True),
        ("a.public.test", {"allow_hosts": ["*.public.test"]}, True),
        ("127.0.0.1", {"allowed": ["network"]}, False),
        ("localhost", {"allowed": ["network"]}, False),
        ("2130706433", {"allowed": ["network"]}, False),
        ("wiki.corp.test", {"allowed": ["network"]}, False),
        ("wiki.corp.test", {"allow_hosts": ["*.corp.test"]}, False),
        ("localhost", {"allow_hosts": ["127.0.0.1"]}, False),
        ("localhost", {"allow_hosts": ["localhost:1"]}, False),
        ("127.0.0.1", {"allow_hosts": ["127.0.0.1"]}, True),
        ("wiki.corp.test", {"allow_hosts": ["wiki.corp.test"]}, True),
        ("localhost", {"answers": ["allow"]}, True),
        ("wiki.corp.test", {"answers": ["allow", "deny"]}, False),
        ("wiki.corp.test", {"answers": ["allow", "allow"]}, True),
    ],
    ids=str,
)
async def test_a_private_address_needs_its_host_by_name_also_after_a_redirect(
    galley, site, host, options, reached
):
    site.pages["/go"] = (307, {"Location": site.url(host, "/end")}, b"")
    hosts = ["start.public.test", *options.get("allow_hosts", ())]
    project = galley(interactive="answers" in options, **options | {"allow_hosts": hosts})
    result = await get(project, site.url("start.public.test", "/go"))
    assert (f"{host} /end" in site.requests, result.is_error) == (reached, not reached)
    assert len(site.lookups) == len(set(site.lookups)), "A second look-up could give another address."


async def test_a_proxy_is_used_only_for_a_host_approved_by_name(galley, site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url("127.0.0.1"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    url, project = site.url("a.public.test", "/page"), galley(allowed=["network"], answers=["deny", "allow"])
    await get(project, url, url)
    assert (site.requests, site.lookups) == ([f"a.public.test {url}"], [])


async def test_the_certificate_is_checked_against_the_name(galley, site, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=a.public.test"
    names = ["-addext", "subjectAltName=DNS:a.public.test", "-keyout", key, "-out", certificate]
    subprocess.run([require("openssl"), *options.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    site.get_request = lambda: (tls.wrap_socket(site.socket.accept()[0], server_side=True), ("", 0))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    project = galley(allowed=["network"])
    await get(project, *(site.url(f"{name}.public.test").replace("http", "https") for name in "ab"))
    right, wrong = project.of(ToolFinished)
    assert right.output.endswith("Hello")
    assert "mismatch" in wrong.output


async def test_pages_join_up_from_one_download(galley, site):
    text = "".join(f"Line {number} é\n" for number in range(3000)) + "x" * 25_000
    site.pages["/"] = (200, {"Content-Type": "text/plain; charset=latin-1"}, text.encode("latin-1"))
    url, parts = site.url("a.public.test"), []

    def next_page(request):
        results = [each.output for each in project.of(ToolFinished)]
        if not results:
            return call("http_get", url=url)
        part, _, rest = results[-1].split("\n\n", 1)[1].partition("\n[Of ")
        parts.append(part)
        return call("http_get", url=url, offset=int(re.search(r"=(\d+)", rest)[1])) if rest else "Done."

    project = galley(allowed=["network"])
    project.server.author = next_page
    await project.run()
    assert ("".join(parts), len(parts), len(site.requests)) == (text, 3, 1)


async def test_faults_and_limits(galley, site, monkeypatch):
    monkeypatch.setattr(fetching, "MAX_BYTES", 1000)
    bomb = gzip.compress(gzip.compress(b"a" * (32 << 20), 1))
    cases = {
        "/missing": ((404, HTML, b"<h1>Gone</h1>"), "Status: 404\n\n# Gone", True),
        "/circle": ((302, {"Location": "/circle"}, b""), "more than 10 times", True),
        "/file": ((302, {"Location": "file:///nothing"}, b""), "not a web URL", True),
        "/zip": ((200, {"Content-Type": "application/zip"}, b"PK\0"), "application/zip, not text", True),
        "/short": ((200, {"Content-Length": "99"}, b"part"), "Cannot get", True),
        "/broken": ((200, {"Content-Encoding": "gzip"}, b"no gzip"), "Cannot get", True),
        "/charset": (
            (200, {"Content-Type": "text/plain; charset=zip"}, b"x"),
            "cannot be read as text",
            True,
        ),
        "/bomb": (
            (200, {"Content-Encoding": "gzip, gzip"}, bomb),
            "\n" + "a" * 1000 + "\n[The download was",
            False,
        ),
        "/empty": ((200, HTML, b"<script>app()</script>"), "No text", False),
        "/image": ((200, {"Content-Type": "image/png"}, PIXEL), "Domain:", False),
    }
    site.pages = {path: page for path, (page, _, _) in cases.items()}
    project = galley(allowed=["network"])
    assert (await get(project, *(site.url("a.public.test", path) for path in cases))).images
    for (_, expected, is_error), result in zip(cases.values(), project.of(ToolFinished), strict=True):
        assert expected in result.output
        assert result.is_error == is_error


@pytest.mark.parametrize("body", [None, b"<a " * 300_000], ids=["drips", "stalls the parser"])
async def test_a_page_that_takes_for_ever_is_left(galley, site, monkeypatch, body):
    monkeypatch.setattr(fetching, "MAX_SECONDS", 0.5)
    site.pages["/"] = (200, HTML, body)
    assert (
        "took more than 0.5 s" in (await get(galley(allowed=["network"]), site.url("a.public.test"))).output
    )


async def test_a_bad_url_is_refused_without_a_question(galley, site):
    good = site.url("a.public.test")
    urls = ["", "a.public.test", "http://", "http://[", "http://a.public.test:99999"]
    urls += [
        good.replace("http", "ftp"),
        site.url("me:pw@a.public.test"),
        f"{good}\r\nX: y",
        good + "x" * 4000,
    ]
    project = galley(interactive=False)
    await get(project, *urls)
    assert [each.output[:13] for each in project.of(ToolFinished)] == ["That address "] * len(urls)
    assert project.of(Question) == site.lookups == []


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (b"<title>T</title><nav>Menu</nav><style>p{}</style><h2>a_b</h2><p>x &lt; y", "T\n\n## a_b\n\nx < y"),
        (b"<p>Banner</p><main><pre>if a:\n    b()</pre></main>", "```\nif a:\n    b()\n```"),
        (
            b'<a href="../c">C</a> <a href="#top">up</a> <a href="http://[">bad</a>',
            "[C](http://s.test/c) up bad",
        ),
        (
            b'<base href="/v2/"><a href="c">C</a><img src="data:AAAA" alt="logo">',
            "[C](http://s.test/v2/c)![logo]()",
        ),
        ('<meta charset="shift_jis"><p>日本語'.encode("shift_jis"), "日本語"),
        (b"<div>" * 3000 + b"deep", "deep"),
    ],
    ids=range(6),
)
def test_html_becomes_readable(html, text):
    assert markdown(html, None, "http://s.test/a/b") == text
