"""A peer that accepts and resets at once, as a tunnel or a port proxy does when nothing is behind it."""

import socket
import struct
import threading
from contextlib import suppress

import pytest

from ossbridge.errors import ServerError
from ossbridge.model.connection import Connection


@pytest.fixture
def resetting_url():
    def serve():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as accepted:
                    accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=serve)
        server.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)
        server.join()


async def test_a_reset_is_an_outage_wherever_it_lands(resetting_url):
    connection = Connection(resetting_url)
    for _ in range(300):
        with pytest.raises(ServerError, match=r"broke off the connection|cannot be reached"):
            await connection.ask("/v1/models", 60)
    await connection.aclose()
