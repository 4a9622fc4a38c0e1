"""What `serve` takes from an experimental part of the ACP SDK. If this fails, do not raise the SDK's bound."""

import inspect

from acp.experimental.negotiation import AgentProtocolRouter
from acp.http.asgi import create_asgi_app

from ossbridge_acp.remote import ConnectionRouter


def test_the_sdk_still_hands_a_router_the_bare_transport():
    assert list(inspect.signature(AgentProtocolRouter.connect).parameters)[:2] == ["self", "input_stream"]
    assert not inspect.iscoroutinefunction(AgentProtocolRouter.connect)
    assert create_asgi_app(ConnectionRouter(None, None))
