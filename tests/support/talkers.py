"""Processes that talk on TCP one step at a time, each in its cgroup, and a host that is truly remote."""

import ctypes
import fcntl
import multiprocessing
import os
import select
import socket
import ssl
import struct
import time

from lab import PATIENCE, run

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


class Steps:
    """What a talker can do. It has one listener, and one connection at a time."""

    def join(self, directory):
        with open(f"{directory}/cgroup.procs", "w") as procs:
            procs.write("0")

    def isolate(self, beside=None):
        """Enters a new network namespace, or that of another process."""
        if beside:
            assert LIBC.setns(os.open(f"/proc/{beside}/ns/net", os.O_RDONLY), CLONE_NEWNET) == 0
            return
        assert LIBC.unshare(CLONE_NEWNET) == 0
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP

    def shell(self, script):
        run("sh", "-ec", script)

    def listen(self, host="127.0.0.1", port=80, backlog=8, deferred=False):
        self.listener = socket.create_server((host, port), family=family_of(host), backlog=backlog)
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, PATIENCE * deferred)

    def accept(self):
        self.use(self.listener.accept()[0])

    def connect(self, host="127.0.0.1", port=80, wait=True):
        self.use(socket.socket(family_of(host)))
        self.socket.setblocking(wait)
        assert self.socket.connect_ex((host, port)) == 0 or not wait

    def use(self, connection):
        self.socket = connection
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def secure(self, certificate, server):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.check_hostname = False
        (context.load_cert_chain if server else context.load_verify_locations)(certificate)
        self.socket = context.wrap_socket(self.socket, server_side=server)

    def send(self, size=1, flags=0):
        """Returns a time before the first byte left."""
        before = time.monotonic_ns()
        self.socket.sendall(bytes(size), flags)
        return before

    def receive(self, size=1):
        """Returns a time after the last byte came."""
        while size:
            data = self.socket.recv(size)
            assert data
            size -= len(data)
        return time.monotonic_ns()

    def poll(self):
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        poller.poll()
        return self.receive()

    def await_end(self):
        assert not self.socket.recv(1)

    def shutdown(self):
        self.socket.shutdown(socket.SHUT_WR)

    def close(self):
        self.socket.close()

    def call_many(self, count):
        """Gets one reply from each of as many addresses, all of which are its own listener."""
        for n in range(count):
            with socket.create_connection((f"127.1.{n // 250}.{n % 250 + 1}", 80)) as client:
                with self.listener.accept()[0] as server:
                    for sender, receiver in (client, server), (server, client):
                        sender.send(b"x")
                        receiver.recv(1)

    def become_remote(self):
        """Stands for all of 192.0.2.0/24 behind a tun device. No socket of this host is at that end."""
        self.tun = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(self.tun, 0x400454ca, struct.pack("16sH22x", b"far", 0x1001))  # TUNSETIFF, IFF_TUN | IFF_NO_PI
        self.shell("ip address add 192.0.2.1/24 dev far; ip link set far up")

    def remote_accept(self):
        self.next_segment(lambda flags, size: flags & 2)
        self.sequence = 1000
        self.emit(0x12)

    def remote_receive(self):
        self.next_segment(lambda flags, size: size and self.heard != self.acknowledged)
        self.emit(0x10)

    def remote_send(self):
        self.emit(0x18, b"x")

    def next_segment(self, is_wanted):
        while True:
            packet = os.read(self.tun, 2000)
            if packet[0] == 0x45 and packet[9] == socket.IPPROTO_TCP:
                *ports, sequence, _, offset, flags = struct.unpack_from("!HHIIBB", packet, 20)
                size = len(packet) - 20 - (offset >> 4) * 4
                self.ends, self.ports = packet[16:20] + packet[12:16], ports[::-1]
                self.heard = (sequence + size + (flags >> 1 & 1)) % 2**32
                if is_wanted(flags, size):
                    self.acknowledged = self.heard
                    return

    def emit(self, flags, data=b""):
        tcp = struct.pack("!HHIIBBH4x", *self.ports, self.sequence, self.acknowledged, 0x50, flags, 65535) + data
        tcp = tcp[:16] + checksum(self.ends + struct.pack("!HH", socket.IPPROTO_TCP, len(tcp)) + tcp) + tcp[18:]
        head = struct.pack("!BxH4xBB", 0x45, 20 + len(tcp), 64, socket.IPPROTO_TCP)
        os.write(self.tun, head + checksum(head + self.ends) + self.ends + tcp)
        self.sequence += len(data) + (flags >> 1 & 1)


def family_of(host):
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def checksum(data):
    return struct.pack("!H", 0xffff - (int.from_bytes(data + bytes(len(data) % 2), "big") % 0xffff or 0xffff))


def obey(pipe):
    steps = Steps()
    while True:
        name, arguments, options = pipe.recv()
        pipe.send(getattr(steps, name)(*arguments, **options))


class Talker:
    """Each of the steps is a method, which returns when the step is done. A talker has a network namespace of its
    own, or that of the talker that it is `beside`."""

    def __init__(self, lab, name, beside=None):
        self.cgroup = lab.cgroup(name)
        self.pipe, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(target=obey, args=[theirs])
        process.start()
        lab.callback(process.join)
        lab.callback(process.kill)
        theirs.close()
        self.pid = process.pid
        self.join(str(self.cgroup))
        self.isolate(beside and beside.pid)

    def begin(self, step, *arguments, **options):
        self.pipe.send((step, arguments, options))

    def finish(self):
        assert self.pipe.poll(PATIENCE), "a talker hangs"
        return self.pipe.recv()

    def __getattr__(self, step):
        def take(*arguments, **options):
            self.begin(step, *arguments, **options)
            return self.finish()
        return take
