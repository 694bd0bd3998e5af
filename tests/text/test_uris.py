import ntpath
import posixpath
from types import SimpleNamespace

import pytest

from galley.text import uris


@pytest.mark.parametrize(
    ("platform", "uri", "path"),
    [
        ("linux", "file:///a%20b/caf%C3%A9.py#L1", "/a b/café.py"),
        ("linux", "FILE:/a", "/a"),
        ("linux", "file://LocalHost/caf%E9", "/caf\udce9"),
        ("linux", "file:///c:/a", "/c:/a"),
        ("linux", "file://elsewhere/a", None),
        ("linux", "file:a", None),
        ("linux", "file:///a%00", None),
        ("linux", "file://[/a", None),
        ("linux", "untitled:/a", None),
        ("win32", "file:///c%3A/a%20b/x.py", "c:\\a b\\x.py"),
        ("win32", "file://localhost/C:/x.py", "C:\\x.py"),
        ("win32", "file://wsl%24/Debian/x.py", "\\\\wsl$\\Debian\\x.py"),
    ],
)
def test_the_path_that_a_uri_names(monkeypatch, platform, uri, path):
    monkeypatch.setattr(uris, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(uris, "os", SimpleNamespace(path=ntpath if platform == "win32" else posixpath))
    assert uris.path_named(uri) == path
