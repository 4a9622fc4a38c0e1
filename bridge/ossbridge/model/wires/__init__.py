"""The protocols in which a model can be asked."""

from collections.abc import Callable

from ossbridge.model.discovery import Card
from ossbridge.model.wires.base import Wire
from ossbridge.model.wires.chat import ChatWire
from ossbridge.model.wires.harmony import HarmonyWire
from ossbridge.model.wires.ollama import OllamaWire
from ossbridge.model.wires.responses import ResponsesWire
from ossbridge.settings import WireName

WIRES: dict[WireName, Callable[[Card], Wire]] = {
    "chat": ChatWire,
    "harmony": HarmonyWire,
    "ollama": OllamaWire,
    "responses": ResponsesWire,
}
