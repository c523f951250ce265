"""Starting Ray so that it talks to nobody outside this machine, and stopping it whatever happens.

Left alone, Ray 2.61 makes four kinds of outside call. Read its source again before allowing a
newer version.

    what                                        what stops it
    finding its own address, by opening a       RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0, which means
      socket towards a public DNS server          "loopback only" on every system, despite the name
    reporting usage statistics                  RAY_USAGE_STATS_ENABLED=0; `ray start` then reports
                                                  that they are off, unless its URL is spoilt too
    asking cloud metadata servers where it is   no switch: it skips this only if its home folder
                                                  has a cluster file that names the provider
    asking Google's metadata server about TPUs  resources={"TPU": 0}
"""

import logging
import os
import re
import site
import socket
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self
from unittest import mock

from marl_teach.runtime.arguments import require_count
from marl_teach.runtime.extras import require as require  # public as mt.field's

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
OBJECT_STORE_BYTES = 300_000_000  # Ray would otherwise set aside 30% of the machine's memory
CONNECT_SECONDS = 5


class RaySession:
    """A running Ray. `.address` lets another process join it, and `.stop()` ends it."""

    def __init__(self, address: str, cleanup: ExitStack) -> None:
        self.address, self._cleanup = address, cleanup

    def stop(self) -> None:
        """Shut down a local Ray, or disconnect from a cluster. Calling it again does nothing."""
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Ray at {self.address}>"


def start_ray(
    address: str | None = None, *, cpus: int | None = None, logs: bool = False
) -> RaySession:
    """Start a local Ray with all its outside calls off, or join the cluster at "HOST:PORT".

    Use it in a `with` block, which stops Ray at the end, after an error and after an interrupt.
    Register, build and train inside the block: outside it, RLlib starts a Ray of its own with none
    of these settings. `cpus` is how many tasks a local Ray runs at once: by default as many as
    there are cores, and at least two. `logs=True` shows what Ray's other processes print. A cluster
    that you join is left running.

    >>> import ray  # doctest: +SKIP
    >>> with start_ray():  # doctest: +SKIP
    ...     ray.get(ray.remote(lambda: 6 * 7).remote())
    42
    """
    if address is None:
        cpus = require_count("cpus", max(2, os.cpu_count() or 2) if cpus is None else cpus)
    elif cpus is not None:
        raise ValueError("A cluster has its own CPUs. Give an address or cpus, not both.")
    host = None if address is None else _answering_host(address)
    require("rllib")
    import ray
    from ray.tune.registry import _global_registry

    if ray.is_initialized():
        raise RuntimeError(
            "Ray is running already, perhaps started by RLlib outside a `with start_ray():` block. "
            "Call ray.shutdown(), then try again."
        )
    with ExitStack() as cleanup:
        options: dict[str, Any] = {"address": address}
        settings = {}
        folder = tempfile.TemporaryDirectory(prefix="marl_teach_", ignore_cleanup_errors=True)
        home = cleanup.enter_context(folder)
        # Every algorithm that is built makes an empty folder, otherwise left in ~/ray_results.
        cleanup.enter_context(mock.patch("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", home))
        if address is None:
            settings = quiet_settings(Path(home))
            options = {
                "address": "local",  # None would join whatever cluster RAY_ADDRESS names
                "num_cpus": cpus,
                "include_dashboard": False,
                "resources": {"TPU": 0},
                "object_store_memory": OBJECT_STORE_BYTES,
            }
        if host is None or host in LOOPBACK:
            # Ray read the variable when it was imported, which may have been long ago.
            constants = ray._private.ray_constants
            cleanup.enter_context(mock.patch.object(constants, "ENABLE_RAY_CLUSTER", False))
        # register_env files names under the first job number that it ever saw. A second session
        # on a cluster has another number, and its runners would find nothing.
        _global_registry._prefix = None
        cleanup.callback(ray.shutdown, wait_for_processes=True)
        with mock.patch.dict(os.environ, settings):  # Ray's processes keep them, and we do not
            context = ray.init(**options, log_to_driver=logs, logging_level=logging.ERROR)
        return RaySession(context.address_info["gcs_address"], cleanup.pop_all())


def quiet_settings(home: Path) -> dict[str, str]:
    """Set up an empty folder as Ray's home, and return the variables for Ray's processes."""
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n", encoding="utf-8")
    settings = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "off",
        "HOME": str(home),
        "USERPROFILE": str(home),  # Windows' name for it
        "PYTHONUSERBASE": site.getuserbase(),  # `pip install --user` is still in the real home
    }
    # Ray admits only processes that share a token, which it keeps in the real home folder.
    ensure_token_if_auth_enabled()
    token = Path.home() / ".ray" / "auth_token"
    if token.exists() and "RAY_AUTH_TOKEN_PATH" not in os.environ:
        settings["RAY_AUTH_TOKEN_PATH"] = str(token)
    return settings


def _answering_host(address: str) -> str:
    """The address's host, if something is listening there. Ray itself retries for minutes."""
    parts = re.fullmatch(r"([^/\s]+):(\d{1,5})", address) if isinstance(address, str) else None
    if parts is None or int(parts[2]) > 65_535:
        raise ValueError(
            f'An address is the "HOST:PORT" of a Ray head, such as "127.0.0.1:6379", or None for '
            f"a new local Ray; not {address!r:.80}."
        )
    try:
        socket.create_connection((parts[1].strip("[]"), int(parts[2])), CONNECT_SECONDS).close()
    except OSError as error:
        raise ConnectionError(
            f"Nothing answers at {address} ({error}). Start the cluster's head first, "
            "or leave the address out to run on this machine."
        ) from None
    return parts[1]
