"""One link over each real transport, with a simulator at the far end of a pseudo-terminal or a loopback port."""

import socket
import sys
import threading
from contextlib import ExitStack

import pytest

from tomobench.acquisition.links import Dialect, Link, LinkSettings
from tomobench.acquisition.wiring import Wiring
from tomobench.core.clock import RealClock
from tomobench.core.errors import LinkError
from tomobench.simulators.bench import SimulatedBench
from tomobench.simulators.serving import endpoints
from tomobench.simulators.serving.conversations import LinkConversation

TERMINALS = [] if sys.platform == "win32" else ["{path}", "ASRL{path}::INSTR"]
NETWORKS = ["tcp://127.0.0.1:{port}", "socket://127.0.0.1:{port}", "TCPIP::127.0.0.1::{port}::SOCKET"]
TIMEOUT_S = 0.2


@pytest.fixture
def stack(monkeypatch):
    monkeypatch.setenv("PYVISA_LIBRARY", "@py")
    monkeypatch.setattr("tomobench.acquisition.links.link._REOPEN_PAUSE_S", 0.01)
    with ExitStack() as stack:
        yield stack


def link_to(stack, address):
    wiring = Wiring("stage", RealClock(), None, None)
    stack.enter_context(wiring.ports)
    settings = LinkSettings(driver="esp301", address=address, timeout_s=TIMEOUT_S)
    return Link(settings, wiring, Dialect("VE?", "ESP301 .+"))


def served(stack, form):
    device = stack.enter_context(SimulatedBench("sim-park2010", clock=RealClock())).devices["stage"]
    device.settings["timeout_s"] = TIMEOUT_S
    kind = endpoints.PseudoTerminal if "path" in form else endpoints.LoopbackPort
    endpoint = stack.enter_context(kind(lambda: LinkConversation(device), threading.Lock()))
    return device, form.format(**vars(endpoint))


@pytest.mark.parametrize("form", TERMINALS + NETWORKS)
def test_no_query_gets_the_reply_to_another(stack, form):
    device, address = served(stack, form)
    link = link_to(stack, address)
    assert link.open().startswith("ESP301 Version")
    for fault in ("late reply", "unrequested bytes", "garbled reply"):
        device.inject(fault)
        assert link.query_twice("1SR?", "(.+)") == ("720.0",)
        assert link.query("1SN?", "(.+)") == ("7",)


@pytest.mark.parametrize("form", TERMINALS + NETWORKS)
def test_a_pulled_cable_is_an_error_that_repeats_no_move_and_ends_when_it_is_back(stack, form):
    device, address = served(stack, form)
    link = link_to(stack, address)
    link.open()
    device.inject("link lost")
    with pytest.raises(LinkError, match="Check its power and cable"):
        link.query("1PA5", "(.+)", once=True)
    device.plug()
    assert link.query("1SN?", "(.+)") == ("7",)
    assert list(device.commands).count("1PA5") == 1


@pytest.mark.parametrize("form", ["{missing}", "ASRL{missing}::INSTR", "nosuch://x", "NOSUCH::1", *NETWORKS])
def test_an_address_with_nothing_there_is_named(stack, tmp_path, form):
    ours = stack.enter_context(socket.socket())
    ours.bind(("127.0.0.1", 0))  # and not listening
    address = form.format(missing=tmp_path / "ttyUSB9", port=ours.getsockname()[1])
    with pytest.raises(LinkError) as failure:
        link_to(stack, address).open()
    assert f"stage esp301: the device at {address} " in str(failure.value)


@pytest.mark.parametrize("form", TERMINALS[:1])
def test_a_serial_port_is_not_shared(stack, form):
    _, address = served(stack, form)
    link_to(stack, address).open()
    with pytest.raises(LinkError, match="cannot be opened"):
        link_to(stack, address).open()


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:5002", "tcp://127.0.0.1", "tcp://127.0.0.1:70000"])
def test_a_network_address_in_another_form_is_refused_with_the_right_one(address):
    with pytest.raises(ValueError, match="tcp://host:port"):
        LinkSettings(driver="esp301", address=address)
