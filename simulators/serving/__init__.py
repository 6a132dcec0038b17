"""A simulated bench in real time, for other programs to reach as they would reach hardware."""

from tomobench.simulators.serving.served import ServedBench, serve

__all__ = ["ServedBench", "serve"]
