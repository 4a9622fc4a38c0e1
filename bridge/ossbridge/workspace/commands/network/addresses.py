"""Which addresses are on the public internet."""

import ipaddress

GLOBAL_V6 = ipaddress.ip_network("2000::/3")
NAT64 = ipaddress.ip_network("64:ff9b::/96")
ALSO_PRIVATE = (
    ipaddress.ip_network("192.0.0.0/24"),  # Older Pythons take most of it for global.
    ipaddress.ip_network("168.63.129.16/32"),  # Azure's host agent.
)


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(address.packed[-4:]) if address in NAT64 else address.sixtofour
        return is_public(str(inner)) if inner else address in GLOBAL_V6 and address.is_global
    return address.is_global and not address.is_multicast and not any(address in net for net in ALSO_PRIVATE)
