"""The fields with which each server holds a reply to a grammar, while the reasoning before it stays free."""

from typing import Any

from ossbridge.model.discovery import Card

THOUGHT = r"""thought ::= ([^<] | "<" [^/] | "</" [^t] | "</t" [^h])* "</think>" "\n"{0,2}"""


def constraint(card: Card, rules: str) -> dict[str, Any]:
    """llama-server applies a grammar from the first token. vLLM and SGLang wait for the reasoning to end."""
    thought = {"<think>": "thought ", "</think>": "", "": '("<think>" thought)? '}[card.prompt_end]
    grammar = f"root ::= {thought}reply\n{THOUGHT}\n{rules}"
    fields: dict[str, dict[str, Any]] = {
        "llama-server": {"grammar": grammar},
        "vllm": {"structured_outputs": {"grammar": grammar}},
        "sglang": {"ebnf": grammar},
    }
    return fields.get(card.kind, {})
