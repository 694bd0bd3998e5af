import pytest

from galley.errors import GalleyError
from galley.workspace.policy import PathPolicy
from tests.support.files import write_tree

KEY = "-----BEGIN PRIVATE KEY-----\nfake\n"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\nfake\n"


@pytest.mark.parametrize(
    ("name", "content", "secret"),
    [
        *(
            (name, "x", True)
            for name in [".env", ".ENV", "a/.env.local", "prod.env", "id_ed25519", "sample.p12"]
        ),
        *(
            (name, "x", False)
            for name in [".env.example", "example.env", "id_rsa.pub", "env.py", ".env/a.py"]
        ),
        ("server.pem", KEY, True),
        ("server.pem", CERTIFICATE, False),
        ("master.key", "0123abcd", True),
    ],
)
def test_default_secrets(tmp_path, name, content, secret):
    write_tree(tmp_path, {name: content})
    assert PathPolicy([tmp_path]).secrets.covers(str(tmp_path.resolve() / name)) == secret


def test_added_and_released_secrets(tmp_path):
    policy = PathPolicy([tmp_path], ["vault", "config/*.yml", "!.env.test"])
    for name in ("a/vault/b", "config/db.yml", ".env"):
        with pytest.raises(GalleyError, match="secret"):
            policy.resolve(name)
    for name in ("a/config/db.yml", "vaults", ".env.test"):
        assert policy.display(policy.resolve(name)) == name


def test_a_home_folder_as_the_root_keeps_its_credentials(home):
    for name in (".ssh/config", ".SSH/config", ".aws/credentials", ".npmrc"):
        with pytest.raises(GalleyError, match="secret"):
            PathPolicy([home]).resolve(name)


@pytest.mark.parametrize(
    "given", ["..", "../root2/a", "out/a", "a/../../b", ".git/config", "a/.GIT/b", ".galley"]
)
@pytest.mark.parametrize("follow", [True, False])
def test_paths_that_are_off_limits(tmp_path, given, follow):
    (root := tmp_path / "root").mkdir()
    (root / "out").symlink_to(tmp_path)
    with pytest.raises(GalleyError):
        PathPolicy([root]).resolve(given, follow=follow)


def test_a_root_that_is_a_link_can_be_named_either_way(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    policy = PathPolicy([tmp_path / "link"])
    path = policy.resolve(str(tmp_path / "link/a/b/c"))
    assert [*map(policy.display, (path, *policy.folders_above(path)))] == ["a/b/c", "a/b", "a"]
    assert policy.resolve(str(tmp_path / "link"), follow=False) == policy.roots[0]
