"""Hosts in network namespaces of their own, joined by a hub that can lose packets and cut a host off.

Run as a program, this is a host: it makes its network device, hands that to the hub, and evaluates what it is told.
"""

import contextlib
import fcntl
import json
import os
import random
import select
import socket
import struct
import subprocess
import sys
import threading

from programs import CHECKOUT

TUNSETIFF, SIOCSIFADDR, SIOCSIFNETMASK, SIOCSIFFLAGS = 0x400454CA, 0x8916, 0x891C, 0x8914
TUN_WITHOUT_HEADER, UP_AND_MULTICAST = 0x1001, 0x1001
OWN_NETWORK = ["unshare", "--net", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "-"]


class Host:
    def __init__(self, number, folder, profile):
        ours, theirs = socket.socketpair()
        self.address, self.is_cut = f"10.87.0.{number}", False
        ros = {
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
            "FASTRTPS_DEFAULT_PROFILES_FILE": str(CHECKOUT / "launch" / profile),
        }
        command = [*OWN_NETWORK, sys.executable, __file__, self.address, str(theirs.fileno()), folder]
        self._process = subprocess.Popen(command, env={**os.environ, **ros}, pass_fds=[theirs.fileno()])
        theirs.close()
        (self.device,), self._line = socket.recv_fds(ours, 1, 1)[1], ours.makefile("rw")

    def ask(self, expression):
        """The value of an expression about its `robot`."""
        print(expression, file=self._line, flush=True)
        return json.loads(self._line.readline())

    def close(self):
        self._line.close()
        self._process.wait(30)
        os.close(self.device)


@contextlib.contextmanager
def network(count, folder, profile, loss):
    hosts, chance, is_over = (
        [Host(1 + index, folder, profile) for index in range(count)],
        random.Random(1),
        threading.Event(),
    )
    by_device = {host.device: host for host in hosts}

    def forward():
        while not is_over.is_set():
            for device in select.select(by_device, [], [], 0.1)[0]:
                packet, sender = os.read(device, 2048), by_device[device]
                destination, is_multicast = socket.inet_ntoa(packet[16:20]), packet[16] >> 4 == 14
                for host in hosts:
                    is_for_it = (
                        packet[0] >> 4 == 4 and host is not sender and (is_multicast or destination == host.address)
                    )
                    if is_for_it and not (sender.is_cut or host.is_cut) and chance.random() >= loss:
                        os.write(host.device, packet)

    hub = threading.Thread(target=forward)
    hub.start()
    try:
        yield hosts
    finally:
        is_over.set()
        hub.join()
        for host in hosts:
            host.close()


def connect(address):
    device, control = os.open("/dev/net/tun", os.O_RDWR), socket.socket(type=socket.SOCK_DGRAM)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"hub", TUN_WITHOUT_HEADER))
    for request, value in ((SIOCSIFADDR, address), (SIOCSIFNETMASK, "255.255.255.0")):
        fcntl.ioctl(control, request, struct.pack("16sH2x4s16x", b"hub", socket.AF_INET, socket.inet_aton(value)))
    for name in (b"lo", b"hub"):
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", name, UP_AND_MULTICAST))
    return device


def serve(address, line, folder):
    from pathlib import Path

    import peers

    line = socket.socket(fileno=int(line))
    socket.send_fds(line, [b"."], [connect(address)])
    with line.makefile("rw") as line, contextlib.ExitStack() as stack:
        names = {**vars(peers), "stack": stack, "log": Path(folder, f"{address}.log")}
        for expression in line:
            print(json.dumps(eval(expression, names), default=str), file=line, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
