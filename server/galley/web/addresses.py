"""Classifying addresses as public or private, and matching hosts against `allow_hosts`."""

import ipaddress
from collections.abc import Iterable

_CARRY_IPV4 = ("::/96", "::ffff:0:0/96", "64:ff9b::/96")
_GLOBAL_UNICAST = "2000::/3"


def is_public(address: str) -> bool:
    """False for loopback, private, link-local and every other special address, however it is wrapped."""
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv4Address):
        # Python counts most of 192.0.0.0/24 as global before 3.11.10.
        return parsed.is_global and not parsed.is_multicast and not address.startswith("192.0.0.")
    if any(parsed in ipaddress.IPv6Network(network) for network in _CARRY_IPV4):
        return is_public(str(ipaddress.IPv4Address(parsed.packed[-4:])))
    return parsed.is_global and parsed in ipaddress.IPv6Network(_GLOBAL_UNICAST) and not parsed.sixtofour


def is_plainly_private(host: str) -> bool:
    """Whether the name alone shows that it leads to this machine or its network."""
    try:
        return not is_public(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def is_named(host: str, port: int, entries: Iterable[str]) -> bool:
    """Whether an entry is that very host, alone or with that port. `host` is in its ASCII form."""
    bracketed = f"[{host}]" if ":" in host else host
    return not {host, bracketed, f"{bracketed}:{port}"}.isdisjoint(map(_canonical, entries))


def is_under_wildcard(host: str, entries: Iterable[str]) -> bool:
    return any(entry.startswith("*.") and host.endswith(entry[1:]) for entry in map(_canonical, entries))


def _canonical(entry: str) -> str:
    """An entry as a bare ASCII host name. People often paste a whole URL."""
    name = entry.strip().lower().removeprefix("https://").removeprefix("http://").rstrip("/.")
    return ".".join(
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in name.split(".")
    )
