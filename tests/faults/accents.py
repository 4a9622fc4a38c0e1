"""One reply as each wire streams it. The last piece is the one that says the reply has ended."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from support.canned import delta, event


def parts(text):
    return [text[start : start + 200] for start in range(0, len(text), 200)]


def usage(tokens):
    return {"usage": {"prompt_tokens": tokens, "completion_tokens": 9}}


def chat(turn, tokens):
    events = [delta(reasoning_content=part) for part in parts(turn.reasoning)]
    events += [delta(content=part) for part in parts(turn.text)]
    for name, arguments in turn.calls:
        functions = [{"name": name}, *({"arguments": part} for part in parts(arguments))]
        events += [delta(tool_calls=[{"index": 0, "function": function}]) for function in functions]
    return [*map(event, events), event(delta(turn.finish) | usage(tokens)) + "data: [DONE]\n\n"]


def harmony(turn, tokens):
    text = f"<|channel|>analysis<|message|>{turn.reasoning}<|end|><|start|>assistant"
    for name, arguments in turn.calls:
        text += f"<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{arguments}"
    text += f"<|channel|>final<|message|>{turn.text}" if turn.text else ""
    end = {"choices": [{"text": "", "finish_reason": turn.finish}]} | usage(tokens)
    return [*(event({"choices": [{"text": part}]}) for part in parts(text)), event(end) + "data: [DONE]\n\n"]


def ollama(turn, tokens):
    lines = [{"message": {"thinking": part}} for part in parts(turn.reasoning)]
    lines += [{"message": {"content": part}} for part in parts(turn.text)]
    end = {"message": {}, "done": True, "done_reason": turn.finish, "prompt_eval_count": tokens, "eval_count": 9}
    for name, arguments in turn.calls:
        try:
            lines.append(
                {"message": {"tool_calls": [{"function": {"name": name, "arguments": json.loads(arguments)}}]}}
            )
        except ValueError:
            end = {"error": f"error parsing tool call: raw='{arguments}', err=unexpected end of JSON input"}
    return [json.dumps(line) + "\n" for line in (*lines, end)]


def responses(turn, tokens):
    events = [{"type": "response.reasoning_text.delta", "delta": part} for part in parts(turn.reasoning)]
    events += [{"type": "response.output_text.delta", "delta": part} for part in parts(turn.text)]
    for name, arguments in turn.calls:
        item = {"type": "function_call", "name": name, "arguments": arguments}
        events.append({"type": "response.output_item.done", "item": item})
    status = "completed" if turn.finish == "stop" else "incomplete"
    events.append({"type": f"response.{status}", "response": {"usage": {"input_tokens": tokens, "output_tokens": 9}}})
    return list(map(event, events))


@dataclass(frozen=True)
class Accent:
    path: str
    owner: str
    """In the list of models, where it tells which server this is."""
    stream: Callable
    misshapen: str
    """An event that is JSON, but of the wrong shape."""


ACCENTS = {
    "chat": Accent("/v1/chat/completions", "test", chat, event({"choices": [{"delta": {"content": [7]}}]})),
    "harmony": Accent("/v1/completions", "vllm", harmony, event({"choices": [{"text": 7}]})),
    "ollama": Accent("/api/chat", "library", ollama, '{"message": {"tool_calls": [7]}}\n'),
    "responses": Accent("/v1/responses", "llamacpp", responses, event({"type": "response.output_text.delta"})),
}
