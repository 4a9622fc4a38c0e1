"""How each family of models writes a call, and its reasoning. A new dialect is one row."""

from dataclasses import dataclass

from ossbridge.agent.markup import syntax

NAME = r"\s*+(?P<name>[A-Za-z_][\w.-]{0,127}+)"


@dataclass(frozen=True)
class Dialect:
    family: str
    begins: str
    """The text that opens a call."""
    head: str
    """A pattern for what follows it, up to the arguments. Its group `name` is the tool's."""
    read: syntax.Reader
    ends: str = ""
    around: tuple[str, ...] = ()
    """Markers that may stand before, between or after calls."""
    everyday: bool = False
    """Ordinary text can begin so too: only the whole head, with a tool's name, makes it a call."""


def _wrapped(*tags: str) -> tuple[str, ...]:
    return tuple(marker for tag in tags for marker in (f"<{tag}>", f"</{tag}>"))


_JSON, _PYTHON = r"\s*+(?=[\[{])", r"\s*+(?=\[?\s*+(?P<name>[\w.]++)\()"
_OBJECT, _INVOKE = r"\s*+(?=\{)", rf"\s++name=[\"']?{NAME}[\"']?>"
_TO = rf"[^\n]{{0,60}}?to={NAME}[^\n]{{0,80}}?<\|message\|>"

DIALECTS = (
    Dialect("Qwen, Hermes, SmolLM", "<tool_call>", _JSON, syntax.envelopes, "</tool_call>"),
    Dialect("Qwen2.5-Coder", "<tools>", _JSON, syntax.envelopes, "</tools>", everyday=True),
    Dialect(
        "Qwen3-Coder, Nemotron, Seed, Llama",
        "<function=",
        rf"{NAME}>",
        syntax.parameters,
        "</function>",
        _wrapped("tool_call", "seed:tool_call", "zyphra_tool_call"),
    ),
    Dialect("GLM", "<tool_call>", rf"{NAME}\s*+(?=<arg_key>|</tool_call>)", syntax.keys_and_values, "</tool_call>"),
    Dialect("GLM, with JSON", "<tool_call>", NAME + _OBJECT, syntax.arguments, "</tool_call>"),
    Dialect(
        "MiniMax", "<invoke", _INVOKE, syntax.parameters, "</invoke>", _wrapped("minimax:tool_call", "function_calls")
    ),
    Dialect(
        "DeepSeek V3.2, V4",
        "<｜DSML｜invoke",
        _INVOKE,
        syntax.parameters,
        "</｜DSML｜invoke>",
        _wrapped("｜DSML｜function_calls", "｜DSML｜tool_calls"),
    ),
    Dialect(
        "DeepSeek V4.1",
        "<｜DSML｜ invoke",
        _INVOKE,
        syntax.parameters,
        "</｜DSML｜ invoke>",
        _wrapped("｜DSML｜ calls"),
    ),
    Dialect(
        "DeepSeek V3, R1, V3.1",
        "<｜tool▁call▁begin｜>",
        rf"(?:function<｜tool▁sep｜>)?{NAME}(?:<｜tool▁sep｜>|\s*+```json)",
        syntax.arguments,
        "<｜tool▁call▁end｜>",
        ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
    ),
    Dialect(
        "Step",
        "<steptml:invoke",
        _INVOKE,
        syntax.parameters,
        "</steptml:invoke>",
        (
            "<｜tool_calls_begin｜>",
            "<｜tool_call_begin｜>",
            "function<｜tool_sep｜>",
            "<｜tool_call_end｜>",
            "<｜tool_calls_end｜>",
        ),
    ),
    Dialect(
        "Kimi",
        "<|tool_call_begin|>",
        rf"{NAME}(?::\d+)?\s*+<\|tool_call_argument_begin\|>",
        syntax.arguments,
        "<|tool_call_end|>",
        ("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),
    ),
    Dialect("Mistral", "[TOOL_CALLS]", _JSON, syntax.envelopes),
    Dialect("Devstral", "[TOOL_CALLS]", rf"{NAME}(?:\[CALL_ID\]\w+)?(?:\[ARGS\])?", syntax.arguments),
    Dialect("Gemma 4", "<|tool_call>", rf"call:{NAME}(?=\{{)", syntax.bare_keys, "<tool_call|>"),
    Dialect("FunctionGemma", "<start_function_call>", rf"call:{NAME}(?=\{{)", syntax.bare_keys, "<end_function_call>"),
    Dialect("Gemma, tokens stripped", "call:", r"(?P<name>[\w.-]++)(?=\{)", syntax.bare_keys, everyday=True),
    Dialect("Gemma 3", "```tool_code", _PYTHON, syntax.python, "```"),
    Dialect("Llama 3", "<|python_tag|>", _JSON, syntax.envelopes),
    Dialect("Llama 4", "<|python_start|>", _PYTHON, syntax.python, "<|python_end|>"),
    Dialect("LFM", "<|tool_call_start|>", _PYTHON, syntax.python, "<|tool_call_end|>"),
    Dialect("OLMo", "<function_calls>", _PYTHON, syntax.python, "</function_calls>"),
    Dialect("Granite", "<|tool_call|>", _JSON, syntax.envelopes),
    Dialect("Granite 20B", "<function_call>", _JSON, syntax.envelopes, "</function_call>"),
    Dialect("Phi", "functools", r"(?=\[\s*+\{)", syntax.envelopes, everyday=True),
    Dialect("Hunyuan, Jamba", "<tool_calls>", _JSON, syntax.envelopes, "</tool_calls>"),
    Dialect("Nemotron Nano 2", "<TOOLCALL>", _JSON, syntax.envelopes, "</TOOLCALL>"),
    Dialect("Command", "<|START_ACTION|>", _JSON, syntax.envelopes, "<|END_ACTION|>"),
    Dialect("InternLM", "<|action_start|>", r"\s*+<\|plugin\|>", syntax.envelopes, "<|action_end|>"),
    Dialect("LongCat", "<longcat_tool_call>", _JSON, syntax.envelopes, "</longcat_tool_call>"),
    Dialect("LM Studio's default", "[TOOL_REQUEST]", _JSON, syntax.envelopes, "[END_TOOL_REQUEST]"),
    Dialect(
        "GPT-OSS, after a preamble", "<|channel|>", _TO, syntax.arguments, "<|call|>", ("<|end|>", "<|start|>assistant")
    ),
    Dialect("GPT-OSS, recipient first", "<|start|>", _TO, syntax.arguments, "<|call|>"),
    Dialect(
        "JSON",
        "",
        r"(?=(?:\[\s*+)?\{\s*+[\"'](?:name|tool\w*|function|recipient_name|arguments|parameters|type|id)[\"'])",
        syntax.envelopes,
        everyday=True,
    ),
    Dialect("Llama, tokens stripped", "", r"(?=\[(?P<name>[\w.]++)\()", syntax.python, everyday=True),
    Dialect(
        "Devstral, tokens stripped",
        "",
        r"\b(?P<name>[a-z]\w{0,127}+)(?:\[ARGS\]| ?(?=\{\"))",
        syntax.arguments,
        everyday=True,
    ),
    Dialect(
        "GLM, tokens stripped",
        "",
        r"\b(?P<name>[a-z]\w{0,127}+)\n?(?=<arg_key>)",
        syntax.keys_and_values,
        "</tool_call>",
        everyday=True,
    ),
)

END_OF_TURN = (
    *("<|im_end|>", "<|eom_id|>", "<|eot_id|>", "<|eot|>", "</s>", "<|observation|>", "<|tool_response>", "<turn|>"),
    "<｜end▁of▁sentence｜>",
)
"""A server that leaves a call in the text may leave these after it."""

THOUGHTS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")},
    "[THINK]": "[/THINK]",  # Magistral
    "<|channel>thought": "<channel|>",  # Gemma 4
    "◁think▷": "◁/think▷",  # Kimi
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
}
"""What opens reasoning, and what closes it."""

THOUGHT_ENDS = (*THOUGHTS.values(), "<|end|><|start|>assistant<|channel|>final<|message|>", "assistantfinal")
"""Where the template opens the reasoning, the model writes only its end."""
