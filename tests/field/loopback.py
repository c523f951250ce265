"""Tests start Ray only where nothing that it sends could leave the machine."""

import os
import socket

import pytest

HOW = "unshare -n sh -c 'ip link set lo up && python -m pytest -m extras'"


def require_loopback_only():
    """Skip the test, or in CI fail it, unless loopback is the only network interface."""
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"Ray runs only where loopback is the only interface, not {interfaces}. Use: {HOW}")
