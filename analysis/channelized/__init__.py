"""Channelized Hotelling observers, for known signals or for measured present and absent images."""

from tomobench.analysis.channelized.channels import Channels
from tomobench.analysis.channelized.observer import channelized_observer
from tomobench.analysis.channelized.outputs import channel_snr

__all__ = ["Channels", "channel_snr", "channelized_observer"]
