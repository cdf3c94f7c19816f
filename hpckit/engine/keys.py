"""Mutual TLS for a cluster: its scheduler runs any code that reaches it."""

import os
from pathlib import Path

from distributed import Security

_KEY, _CERTIFICATE = "key.pem", "certificate.pem"

CLOSED_CLUSTER: dict[str, list] = {
    # Dask serves its logs over plain HTTP even with TLS on and the dashboard off.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
HTTP_ADDRESS = "127.0.0.1:0"


def write_private(path: Path, text: str) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text)


def create_keys(folder: Path) -> Security:
    fresh = Security.temporary()
    write_private(folder / _KEY, fresh.tls_client_key)
    write_private(folder / _CERTIFICATE, fresh.tls_client_cert)
    return load_keys(folder)


def load_keys(folder: Path) -> Security:
    files = {"key": str(folder / _KEY), "cert": str(folder / _CERTIFICATE)}
    roles = "client", "scheduler", "worker"
    return Security(
        require_encryption=True,
        tls_ca_file=files["cert"],
        **{f"tls_{role}_{kind}": file for role in roles for kind, file in files.items()},
    )
