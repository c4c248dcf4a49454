"""Timing everything that an application calls. docs/profiling.md explains the figures."""

from wildsplat_sdk.profiling.profiler import CALLS, profile
from wildsplat_sdk.profiling.report import Profile

__all__ = ["CALLS", "Profile", "profile"]
