"""TCP by hand, for a remote host that a tun device imitates."""

import fcntl
import os
import socket
import struct
import subprocess
from typing import NamedTuple

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16


def open_tun():
    """The descriptor stands for all of 192.0.2.0/24, in the caller's network namespace."""
    tun = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tun, 0x400454ca, struct.pack("16sH22x", b"far", 0x1001))  # TUNSETIFF, IFF_TUN | IFF_NO_PI
    subprocess.run("ip address add 192.0.2.1/24 dev far && ip link set far up", shell=True, check=True)
    return tun


def checksum(data):
    return struct.pack("!H", 0xffff - (int.from_bytes(data + bytes(len(data) % 2), "big") % 0xffff or 0xffff))


class Segment(NamedTuple):
    """One that has come in. Its addresses and ports are in the order that a reply needs."""

    ends: bytes
    ports: list[int]
    heard: int  # The sequence number after it.
    acknowledged: int
    flags: int
    size: int

    @classmethod
    def parse(cls, packet):
        """None, unless the packet is TCP over IPv4."""
        if packet[0] != 0x45 or packet[9] != socket.IPPROTO_TCP:
            return None
        *ports, sequence, acknowledged, offset, flags = struct.unpack_from("!HHIIBB", packet, 20)
        size = len(packet) - 20 - (offset >> 4) * 4
        return cls(packet[16:20] + packet[12:16], ports[::-1], (sequence + size + bool(flags & SYN)) % 2**32,
                   acknowledged, flags, size)

    def reply(self, sequence, flags, data=b""):
        tcp = struct.pack("!HHIIBBH4x", *self.ports, sequence, self.heard, 0x50, flags, 65535) + data
        tcp = tcp[:16] + checksum(self.ends + struct.pack("!HH", socket.IPPROTO_TCP, len(tcp)) + tcp) + tcp[18:]
        head = struct.pack("!BxH4xBB", 0x45, 20 + len(tcp), 64, socket.IPPROTO_TCP)
        return head + checksum(head + self.ends) + self.ends + tcp
