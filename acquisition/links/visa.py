"""Bytes through VISA. pyvisa is slow to import, so this is loaded only for a VISA address."""

from typing import cast

import pyvisa
from pyvisa.constants import ControlFlow, Parity, StatusCode, StopBits
from pyvisa.resources import MessageBasedResource, SerialInstrument, TCPIPSocket

from tomobench.acquisition.links.settings import LinkSettings
from tomobench.acquisition.links.transports import Transport

_PARITY = {"N": Parity.none, "E": Parity.even, "O": Parity.odd}
_STOP_BITS = {"1": StopBits.one, "2": StopBits.two}
_FLOW_CONTROL = {"none": ControlFlow.none, "rtscts": ControlFlow.rts_cts, "xonxoff": ControlFlow.xon_xoff}


class VisaTransport(Transport):
    def __init__(self, settings: LinkSettings) -> None:
        super().__init__()
        self._timeout_ms = 1000 * settings.timeout_s
        resource = pyvisa.ResourceManager().open_resource(settings.address or "", open_timeout=int(self._timeout_ms))
        self._resource = cast(MessageBasedResource, resource)
        self._is_stream = isinstance(resource, SerialInstrument | TCPIPSocket)
        if isinstance(resource, SerialInstrument):
            resource.baud_rate = settings.baud
            resource.data_bits = int(settings.framing[0])
            resource.parity = _PARITY[settings.framing[1]]
            resource.stop_bits = _STOP_BITS[settings.framing[2]]
            resource.flow_control = _FLOW_CONTROL[settings.flow_control]

    def _write(self, data: bytes) -> None:
        self._resource.timeout = self._timeout_ms
        self._resource.write_raw(data)

    def _read(self, timeout_s: float) -> bytes:
        if timeout_s == 0 and not self._is_stream:
            return b""  # on GPIB nothing arrives unasked, and asking a silent instrument to talk is an error
        self._resource.timeout = 1000 * timeout_s
        try:
            return self._resource.read_bytes(1) if self._is_stream else self._resource.read_raw()
        except pyvisa.VisaIOError as error:
            if error.error_code != StatusCode.error_timeout:
                raise
            return b""

    def _close(self) -> None:
        self._resource.close()
