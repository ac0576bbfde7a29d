"""The server at which Gloo's ranks find each other, open only to those that have the secret."""

import hmac
import os
from typing import Any

from r2d2.cluster.secret import derived, run_secret

GUARDED = "R2D2_RENDEZVOUS_GUARDED"  # Set for ranks whose rendezvous is ours.


def _password() -> str:
    return derived(run_secret(), b"rendezvous").hex()


def make_server(address: tuple[str, int]) -> Any:
    from horovod.runner.http.http_server import RendezvousHandler, RendezvousHTTPServer

    password = _password().encode()

    class Guarded(RendezvousHandler):
        path: str

        def parse_request(self) -> bool:
            if not super().parse_request():
                return False
            given, _, rest = self.path[1:].partition("/")
            if not hmac.compare_digest(given.partition(":")[0].encode(), password):
                self.send_status_code(403)
                return False
            self.path = f"/{rest}"
            return True

    return RendezvousHTTPServer(address, Guarded, 0)


def add_password() -> None:
    """Horovod's client has no place for one. But it pastes the address into a URL as it is."""
    if os.environ.pop(GUARDED, None):
        port = os.environ["HOROVOD_GLOO_RENDEZVOUS_PORT"]
        os.environ["HOROVOD_GLOO_RENDEZVOUS_ADDR"] += f":{port}/{_password()}"
