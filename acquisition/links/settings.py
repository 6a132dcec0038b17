"""Where a device is plugged in."""

import re
from typing import Literal, TypeAlias

from pydantic import Field, PositiveInt, field_validator

from tomobench.acquisition.roles import DeviceSettings

TCP_ADDRESS = re.compile(r"tcp://\[?(?P<host>[^/\[\]\s]+?)\]?:(?P<port>\d{1,5})", re.IGNORECASE)

Framing: TypeAlias = Literal["8N1", "8N2", "8E1", "8O1", "7E1", "7O1"]
FlowControl: TypeAlias = Literal["none", "rtscts", "xonxoff"]


class LinkSettings(DeviceSettings):
    address: str | None = None
    """A serial port or pyserial URL, `tcp://host:port`, or a VISA name. Only a simulated bench can leave it out."""
    baud: PositiveInt = 9600
    framing: Framing = "8N1"
    flow_control: FlowControl = "none"
    timeout_s: float = Field(default=1.0, ge=0.05, le=60)

    @field_validator("address")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        if address is not None and re.match(r"tcp:|[\w.-]+:\d+$|\d+(\.\d+){3}$", address, re.IGNORECASE):
            parts = TCP_ADDRESS.fullmatch(address)
            if not (parts and int(parts["port"]) < 2**16):
                raise ValueError("write a network address as tcp://host:port, as in tcp://192.168.1.4:50000")
        return address

    @property
    def is_ethernet(self) -> bool:
        """The device's own network port, as opposed to a serial port behind a `socket://` device server."""
        return (self.address or "").lower().startswith("tcp")
