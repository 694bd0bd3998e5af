"""A confinement is trusted only if its trial comes out right, and Seatbelt's profile as far as Linux can tell."""

import re
import sys
from dataclasses import replace

import pytest

from galley.events import Question
from galley.sandbox.confine.landlock import Landlock
from galley.sandbox.confine.policy import Policy
from galley.sandbox.confine.seatbelt import Seatbelt
from galley.sandbox.sandbox import Sandbox
from galley.sandbox.types import Launch
from galley.scripted.replies import call
from tests.support.files import write_tree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The faults are planted in Landlock.")

CONFINES_NOTHING = '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n'
NETSTAT = """#!/bin/sh
echo "Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp46      0      0  *.3000                 *.*                    LISTEN
tcp6       0      0  ::1.6379               *.*                    LISTEN
tcp4       0      0  127.0.0.1.50000        127.0.0.1.5432         ESTABLISHED"
"""


async def outcome(galley):
    """The advice, and how many questions a command took."""
    project = galley(sandbox="copy", answers=["allow"])
    await project.run(call("run_shell", command="make"), "Done.")
    sandbox = Sandbox(project.app.workspace, project.client.settings)
    capabilities = await sandbox.capabilities()
    await sandbox.close()
    return capabilities.advice, len(project.of(Question))


@pytest.fixture
def seatbelt(tmp_path_factory):
    folder = write_tree(
        tmp_path_factory.mktemp("bin"), {"sandbox-exec": CONFINES_NOTHING, "netstat": NETSTAT}
    )
    return Seatbelt(str(folder / "sandbox-exec"), str(folder / "netstat"))


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda policy: policy, ""),
        (lambda policy: replace(policy, hidden=()), "a command could read a secret"),
        (lambda policy: replace(policy, writable=(policy.folder,)), "could change a file outside the copy"),
        (lambda policy: replace(policy, network=True), "could reach another program's port"),
        (lambda policy: replace(policy, writable=()), "could not write its own files"),
        (lambda policy: replace(policy, ports=()), "could not reach a granted port"),
        (lambda policy: replace(policy, hidden=(sys.base_prefix,)), "a command could not run"),
    ],
)
async def test_a_faulty_confinement_falls_back_to_asking(galley, monkeypatch, fault, reason):
    confine = Landlock.confine
    monkeypatch.setattr(
        Landlock, "confine", lambda self, launch, policy: confine(self, launch, fault(policy))
    )
    advice, questions = await outcome(galley)
    assert (reason in advice, "failed its trial" in advice, questions) == (
        True,
        bool(reason),
        int(bool(reason)),
    )


async def test_a_seatbelt_that_holds_nothing_is_not_trusted(galley, monkeypatch, seatbelt):
    monkeypatch.setattr("galley.sandbox.probe._candidate", lambda: ("seatbelt", seatbelt))
    advice, questions = await outcome(galley)
    assert ("Seatbelt failed its trial: a command could create a file" in advice, questions) == (True, 1)


def test_seatbelts_profile_closes_the_users_ports_and_holds_no_path(seatbelt):
    awkward = '/Users/a") (allow default) ("'
    policy = Policy("/s", writable=("/s/copy",), hidden=(awkward, "/s"), readable=("/o",), ports=(6379,))

    _, _, profile, *words = seatbelt.confine(Launch(["ls"], {}, "/s/copy"), policy).argv

    paths = dict(word.removeprefix("-D").split("=", 1) for word in words[:-2])
    rules = [re.sub(r'\(param "(\w+)"\)', lambda name: paths[name[1]], each) for each in profile.splitlines()]
    assert (words[-2:], "allow default" in profile, profile.count("(") - profile.count(")")) == (
        ["--", "ls"],
        False,
        0,
    )
    assert re.findall(r'deny network-outbound \(remote tcp "localhost:(\d+)', profile) == ["3000", "5432"]
    assert [each for each in rules if each.startswith("(allow file-write* ")] == [
        "(allow file-write* (subpath /s/copy))"
    ]
    # The last rule that matches wins, and the copy lies inside a hidden folder.
    reading = "({} file-read-data file-read-xattr (subpath {}))".format
    assert rules.index(reading("deny", "/s")) < rules.index(reading("allow", "/s/copy"))
