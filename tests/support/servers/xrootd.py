"""XRootD with HTTP and HTTPS on one port: a single server, or a redirector and its data servers.

It listens on every address, so it runs in a network namespace that has loopback alone. This file
runs there too, as a program: it starts XRootD, and relays to it the connections of sockets that
were bound to loopback outside. A server has the same port inside and outside.
"""

import contextlib
import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MANAGER_PORT = 1213  # within the namespace
SLOW_FLAG = "slow"
CONFIGURATION = """
xrd.port {port}
if exec xrootd
xrd.protocol XrdHttp:{port} libXrdHttp.so
fi
xrd.tls {certificate} {key}
xrd.tlsca noverify
all.export /
# The path of a socket must be short.
all.adminpath /proc/self/cwd/admin
all.pidpath {work}
oss.localroot {work}/root
"""
CLUSTER = f"""
all.manager localhost:{MANAGER_PORT}
cms.delay startup 1 servers 1 lookup 1 qdl 1
if exec cmsd
xrd.port {{cmsd_port}}
fi
"""


@dataclass
class Xrootd:
    root: Path
    url: str
    tls_url: str

    @contextlib.contextmanager
    def slowed(self) -> Iterator[None]:
        """Lets each connection pass no more than some 300 kB a second."""
        flag = self.root.parent.with_name(SLOW_FLAG)
        flag.touch()
        try:
            yield
        finally:
            flag.unlink()


@contextlib.contextmanager
def run_xrootd(
    program: Path, work: Path, certificate: Path, data_servers: int = 0
) -> Iterator[list[Xrootd]]:
    """With data servers, the first of the list is their redirector."""
    key = certificate.with_name("key.pem")
    with contextlib.ExitStack() as stack:
        servers, doors = [], []
        for number in range(1 + data_servers):
            door = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=256))
            port = door.getsockname()[1]
            home = work / str(port)
            (home / "root").mkdir(parents=True)
            text = CONFIGURATION.format(port=port, work=home, certificate=certificate, key=key)
            if data_servers:
                text += f"all.role {'server' if number else 'manager'}"
                text += CLUSTER.format(cmsd_port=MANAGER_PORT + number)
            (home / "xrootd.cfg").write_text(text)
            doors.append(door.fileno())
            address = f"127.0.0.1:{port}"
            servers.append(Xrootd(home / "root", f"http://{address}", f"https://{address}"))
        command = ["unshare", "--map-root-user", "--net", "--uts", sys.executable, __file__]
        with subprocess.Popen(
            [*command, str(program), *map(str, doors)],
            cwd=work,
            pass_fds=doors,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as relay:
            assert relay.stdout and relay.stdout.readline(), "XRootD did not start"
            yield servers


def _raise_loopback() -> None:
    siocsifflags, iff_up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, siocsifflags, struct.pack("16sh22x", b"lo", iff_up))


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(64 << 10):
            if len(data) > 4096 and os.path.exists(SLOW_FLAG):
                time.sleep(0.2)
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _relay(door: socket.socket) -> None:
    while True:
        ends = door.accept()[0], socket.create_connection(door.getsockname())
        for source, target in (ends, ends[::-1]):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=_copy, args=(source, target), daemon=True).start()


def _start(stack: contextlib.ExitStack, program: Path, home: Path) -> subprocess.Popen[bytes]:
    not_as_root = ["unshare", "--map-user=1000", "--map-group=1000"]  # which XRootD refuses
    with (home / f"{program.name}.log").open("wb") as log:
        process = subprocess.Popen(
            [*not_as_root, program, "-c", "xrootd.cfg"],
            cwd=home,
            env={"PATH": os.environ["PATH"]},
            stdout=log,
            stderr=log,
        )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def _await(processes: list[subprocess.Popen[bytes]], log: Path, text: str, count: int = 1) -> None:
    while log.read_text().count(text) < count:
        assert all(process.poll() is None for process in processes), log.read_text()
        time.sleep(0.02)


def main() -> None:
    """Prints a line once XRootD is ready, and ends it when its own input ends."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    _raise_loopback()
    socket.sethostname("localhost")  # by which a redirector names its data servers
    xrootd = Path(sys.argv[1])
    doors = [socket.socket(fileno=int(number)) for number in sys.argv[2:]]
    homes = [Path(str(door.getsockname()[1])) for door in doors]
    programs = [xrootd.with_name("cmsd"), xrootd] if len(homes) > 1 else [xrootd]
    with contextlib.ExitStack() as stack:
        processes = []
        for home in homes:
            for program in programs:
                processes.append(_start(stack, program, home))
                _await(processes, home / f"{program.name}.log", "initialization completed")
            _await(processes, home / "xrootd.log", f":{home} initialization completed")
        if len(homes) > 1:
            _await(processes, homes[0] / "cmsd.log", "Primary server", len(homes) - 1)
            _await(processes, homes[0] / "xrootd.log", "resumed")
        for door in doors:
            threading.Thread(target=_relay, args=(door,), daemon=True).start()
        print("ready", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
