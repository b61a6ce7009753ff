"""Runs a built simulation behind `litex_server`, with a pseudo-terminal as the serial port."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from select import select
from typing import Any

from myhdl_accel.litex.simulation import EXECUTABLE, READY_MESSAGE
from myhdl_accel.spec.litex_system import LOOPBACK_HOST
from myhdl_accel.util.errors import InputError, ToolError
from myhdl_accel.util.processes import create_process_group

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class SimulationServer:
    port: int
    simulator: subprocess.Popen[bytes]
    server: subprocess.Popen[bytes]

    @property
    def address(self) -> str:
        return f"{LOOPBACK_HOST}:{self.port}"

    def wait_for_failure(self) -> None:
        """Raise ToolError once either process ends."""
        while True:
            _check_running(self.simulator, "the LiteX simulation")
            _check_running(self.server, "litex_server")
            time.sleep(_POLL_SECONDS)


def find_free_port(port: int) -> int:
    """Return `port`, or any free one for 0. `litex_server` would share a port that is in use."""
    try:
        with socket.create_server((LOOPBACK_HOST, port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on port {port}: {cause}; choose another --port") from None


@contextmanager
def serve_simulation(directory: Path, port: int = 0) -> Iterator[SimulationServer]:
    """`directory` is from `ensure_simulation`. The server listens within the context."""
    port = find_free_port(port)
    with ExitStack() as stack, create_process_group() as group:

        def start_process(*command: str | Path, **options: Any) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(command, cwd=work, process_group=group, **options)
            return stack.enter_context(process)

        # The simulation reads its files from its working directory, and writes a trace there.
        work = stack.enter_context(tempfile.TemporaryDirectory(prefix="myhdl-accel-"))
        for path in directory.iterdir():
            Path(work, path.name).symlink_to(path)
        board_end, host_end = os.openpty()
        stack.callback(os.close, board_end)
        stack.callback(os.close, host_end)
        tty.setraw(host_end)
        simulator = start_process(directory / EXECUTABLE, stdin=board_end, stdout=board_end)
        banner = b""
        while not banner.endswith(f"{READY_MESSAGE}\n".encode()):
            _check_running(simulator, "the LiteX simulation")
            if select([host_end], [], [], _POLL_SECONDS)[0]:
                banner += os.read(host_end, 1024)
        server = start_process(
            *(sys.executable, "-m", "litex.tools.litex_server"),
            *("--uart", "--uart-port", os.ttyname(host_end)),
            *("--bind-ip", LOOPBACK_HOST, "--bind-port", str(port)),
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL),
        )
        while not _is_listening(port):
            _check_running(server, "litex_server")
            time.sleep(_POLL_SECONDS)
        yield SimulationServer(port, simulator, server)


def _is_listening(port: int) -> bool:
    try:
        with socket.create_connection((LOOPBACK_HOST, port)) as connection:
            return bool(connection.recv(1024))
    except ConnectionError:
        return False


def _check_running(process: subprocess.Popen[bytes], name: str) -> None:
    if process.poll() is not None:
        raise ToolError(f"{name} ended with status {process.returncode}")
