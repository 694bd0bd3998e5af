"""Pure functions: nothing here opens a socket."""

import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from galley.web.addresses import is_named, is_public, is_under_wildcard

SPECIAL = (
    "127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.192 224.0.0.1 "
    "255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 2002:7f00:1:: 2001::1 64:ff9b:1::1"
)


def test_special_addresses_are_not_public():
    assert [address for address in SPECIAL.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.215.14", "172.32.0.1", "2606:2800::1"]))


@given(st.ip_addresses(v=4), st.sampled_from(["::", "::ffff:", "64:ff9b::"]))
def test_wrapping_an_address_changes_nothing(address, prefix):
    assert is_public(str(ipaddress.ip_address(f"{prefix}{address}"))) == is_public(str(address))


@pytest.mark.parametrize(
    ("host", "entry", "named", "under"),
    [
        ("docs.test", "Docs.Test.", True, False),
        ("docs.test", "https://docs.test/", True, False),
        ("docs.test", "docs.test:8000", True, False),
        ("docs.test", "docs.test:9000", False, False),
        ("a.docs.test", "docs.test", False, False),
        ("a.docs.test", "*.docs.test", False, True),
        ("baddocs.test", "*.docs.test", False, False),
        ("docs.test", "*.", False, False),
        ("xn--bcher-kva.test", "bücher.test", True, False),
        ("::1", "[::1]:8000", True, False),
    ],
)
def test_entries_of_allow_hosts(host, entry, named, under):
    assert (is_named(host, 8000, [entry]), is_under_wildcard(host, [entry])) == (named, under)
