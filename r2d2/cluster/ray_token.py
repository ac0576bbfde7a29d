"""The token that the processes of a Ray know each other by."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

from r2d2.errors import InputError


def token_path() -> Path:
    return Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")


def make_token() -> None:
    """Ray looks and then writes, so ranks that share a home could each write their own."""
    path = token_path()
    if "RAY_AUTH_TOKEN" in os.environ or path.exists():
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:
            print(secrets.token_hex(32), end="", file=file, flush=True)
            with contextlib.suppress(FileExistsError):
                os.link(file.name, path)  # It appears whole, and only the first does.
    except OSError as error:
        raise InputError(
            f"Cannot write Ray's token to {path}: {error.strerror}. Name another file in "
            "RAY_AUTH_TOKEN_PATH."
        ) from None


def require_token() -> None:
    if "RAY_AUTH_TOKEN" not in os.environ and not token_path().is_file():
        raise InputError(
            f"Ray's token is not at {token_path()}. Copy that file from the cluster's head, or "
            "name it in RAY_AUTH_TOKEN_PATH."
        )
