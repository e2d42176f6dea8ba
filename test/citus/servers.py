"""A coordinator and its workers, each a server of its own that listens only on a socket."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from support import Cluster, Installation

SETTINGS = {
    "shared_preload_libraries": "citus",
    "wal_level": "logical",
    "citus.shard_count": 4,
    # Citus would turn on TLS, which sockets do not use.
    "citus.node_conninfo": "sslmode=disable",
    "citus.enable_statistics_collection": "off",
}


@dataclass(frozen=True)
class Citus:
    coordinator: Cluster
    workers: list[Cluster]


def has_citus() -> bool:
    return (Installation.current().path("sharedir") / "extension/citus.control").exists()


@contextmanager
def citus_cluster(workers: int, settings: Mapping[str, object] | None = None) -> Iterator[Citus]:
    """Start servers with Citus and scd2 in their postgres database."""
    with ExitStack() as stack:
        servers = [
            stack.enter_context(Cluster(settings={**SETTINGS, **(settings or {})}))
            for _ in range(1 + workers)
        ]
        coordinator, *others = servers
        for worker in others:
            # No result may depend on a worker's settings.
            worker.settings |= {"timezone": "Pacific/Chatham", "datestyle": "ISO, DMY"}
        for server in servers:
            # Otherwise Citus would look for this server at localhost, where another may listen.
            server.settings["citus.local_hostname"] = server.directory
            server.initdb()
            server.start()
            with server.connect() as connection:
                connection.execute("CREATE EXTENSION citus")

        with coordinator.connect() as connection:
            for server in servers:
                call = "citus_set_coordinator_host" if server is coordinator else "citus_add_node"
                connection.execute(f"SELECT {call}(%s, %s)", [str(server.directory), server.port])
            connection.execute("CREATE EXTENSION scd2")
        yield Citus(coordinator, others)
