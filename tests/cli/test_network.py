"""The way to the model through a user's proxy, and what is said when it fails."""

import select
import socket
import socketserver
import threading

import pytest


class Socks(socketserver.StreamRequestHandler):
    """A SOCKS 5 proxy that connects only to loopback."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        port = int.from_bytes(self.rfile.read(10)[-2:])
        self.server.ports.append(port)
        with socket.create_connection(("127.0.0.1", port)) as far:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            other = {far: self.request, self.request: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def socks():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.ports, proxy.daemon_threads = [], True
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.mark.parametrize(("exempt", "is_used"), [("", True), ("127.0.0.1", False)])
def test_a_socks_proxy_carries_what_is_not_exempt(cli, server, socks, monkeypatch, exempt, is_used):
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{socks.server_address[1]}")
    monkeypatch.setenv("NO_PROXY", exempt)
    server.add("Hello.")
    assert cli("run", "Anybody there?").status == 0
    assert bool(socks.ports) == is_used


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("ALL_PROXY", "gopher://me:hunter2@127.0.0.1:9", "proxy's address cannot be used"),
        ("HTTP_PROXY", "http://me:hunter2@127.0.0.1:{closed}", "goes through your proxy"),
        ("SSL_CERT_FILE", "/no/such/file.pem", "certificates cannot be read"),
    ],
)
def test_a_failure_names_its_cause(cli, server, monkeypatch, variable, value, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv(variable, value.format(closed=closed.getsockname()[1]))
        monkeypatch.setenv("NO_PROXY", "")
        said = " ".join(cli("run", "Anybody there?").err.split())
    assert cause in said
    assert "API_KEY" not in said
    assert "hunter2" not in said
