"""Finds the addresses beyond loopback in the output of `strace -yy`."""

import ipaddress
import re

_CALLS = "connect,sendto,sendmsg,sendmmsg,listen"
STRACE = ["strace", "-f", "--seccomp-bpf", "-yy", "-qq", "-e", f"trace={_CALLS}", "-o", "trace"]
_DESTINATION = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')
_LISTENER = re.compile(r"listen\(\d+<(?!UNIX)(?:\w+:\[\[?(.*?)\]?:\d+\]>)?")


def addresses(trace):
    """Yields each address with its line. A listener whose address is not shown counts as any."""
    for line in trace.splitlines():
        for match in _DESTINATION.finditer(line):
            yield match[1] or match[2], line
        if match := _LISTENER.search(line):
            yield match[1] or "0.0.0.0", line


def beyond_loopback(trace):
    def loopback(text):
        address = ipaddress.ip_address(text)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback

    # A resolver on loopback would pass the name on.
    return [line for text, line in addresses(trace) if not loopback(text) or "htons(53)" in line]
