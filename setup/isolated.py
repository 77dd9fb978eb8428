"""Runs a command so that its ROS traffic stays on this machine: isolated.py COMMAND...

It gets a network and a /dev/shm of its own where the kernel allows that, and loopback-only DDS in any case.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

UNSHARE = [
    "unshare",
    "--map-root-user",
    "--net",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs tmpfs /dev/shm && exec "$@"',
    "-",
]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def main() -> None:
    if sys.argv[1] == "--inside":
        fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        os.execvp(sys.argv[2], sys.argv[2:])
    can_unshare = subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode == 0
    prefix = [*UNSHARE, sys.executable, __file__, "--inside"] if can_unshare else []
    with tempfile.TemporaryDirectory() as home:
        shipped = (Path(__file__).parent.parent / "launch/fastdds.xml").read_text()
        udp = "<type>UDPv4</type>"
        assert udp in shipped
        profile = Path(home, "fastdds.xml")
        profile.write_text(
            shipped.replace(udp, udp + "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>")
        )
        environment = {
            "FASTRTPS_DEFAULT_PROFILES_FILE": str(profile),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_DOMAIN_ID": "87",
            "ROS_HOME": home,
            "XDG_STATE_HOME": home,
            "TOMATOBOT_ISOLATED": "1",
        }
        sys.exit(subprocess.run([*prefix, *sys.argv[1:]], env={**os.environ, **environment}, check=False).returncode)


if __name__ == "__main__":
    main()
