"""Failures before a job starts. `tests/litex/test_simulation.py` has the real server."""

import socket
import threading

import pytest

from myhdl_accel import Accelerator, HardwareError, LitexDevice
from tests.support.command_line import run_cli_error


def run_against(port):
    return run_cli_error("simulate", "--backend", "litex", "--connect", f"127.0.0.1:{port}")


@pytest.mark.parametrize("address", ["localhost", ":1", "localhost:0", "a:65536", "a..b:1", ""])
def test_malformed_address_is_refused(address):
    line = run_cli_error("simulate", "--backend", "litex", "--connect", address)
    assert "connect must be HOST:PORT" in line


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--connect", "localhost:1"], "connect needs the backend litex"),
        (["--backend", "litex", "--stall", "0.5"], "stall configures a simulator"),
    ],
)
def test_options_of_another_backend_are_refused(flags, message):
    assert message in run_cli_error("simulate", *flags)


def test_refused_connection_says_what_to_start():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        assert "Connection refused; start litex_server" in run_against(unlistening.getsockname()[1])


def test_another_kind_of_server_is_recognised():
    def greet_client():
        with listener.accept()[0] as connection:
            connection.sendall(b"220 ready\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet_client, daemon=True).start()
        assert "is not litex_server" in run_against(listener.getsockname()[1])


def test_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        device = LitexDevice(f"127.0.0.1:{listener.getsockname()[1]}", timeout_seconds=0.05)
        with pytest.raises(HardwareError, match=r"no response from .* in 0\.05 s"):
            Accelerator(backend=device).matmul([1], [1])
