"""A call, and reasoning, as each family of models writes them. Arguments are strings."""

import json


def envelope(name, arguments, name_key="name", arguments_key="arguments"):
    return json.dumps({name_key: name, arguments_key: arguments}, ensure_ascii=False)


def each(form, arguments, between=""):
    return between.join(form.format(key, value) for key, value in arguments.items())


def qwen(name, arguments):
    return f"<function={name}>\n" + each("<parameter={}>\n{}\n</parameter>\n", arguments) + "</function>"


def glm(arguments, gap=""):
    return each(f"{gap}<arg_key>{{}}</arg_key>{gap}<arg_value>{{}}</arg_value>", arguments) + gap


def invoke(name, arguments, prefix="", more=""):
    parameters = each(f'<{prefix}parameter name="{{}}"{more}>{{}}</{prefix}parameter>\n', arguments)
    return f'<{prefix}invoke name="{name}">\n{parameters}</{prefix}invoke>'


def dsml(name, arguments, prefix, section):
    return f"<{prefix}{section}>\n" + invoke(name, arguments, prefix, ' string="true"') + f"\n</{prefix}{section}>"


def gemma(name, arguments, quote='<|"|>'):
    return f"call:{name}{{" + each(f"{{}}:{quote}{{}}{quote}", arguments, ",") + "}"


def python(name, arguments):
    return f"{name}({each('{}={!r}', arguments, ', ')})"


def deepseek(call):
    return f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{call}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"


CALLS = {
    "hermes": lambda n, a: f"<tool_call>\n{envelope(n, a)}\n</tool_call>",
    "qwen2.5-coder": lambda n, a: f"<tools>\n{envelope(n, a)}\n</tools>",
    "qwen3-coder": lambda n, a: f"<tool_call>\n{qwen(n, a)}\n</tool_call>",
    "qwen3-coder, unopened": lambda n, a: f"{qwen(n, a)}\n</tool_call>",
    "seed": lambda n, a: f"<seed:tool_call>\n{qwen(n, a)}\n</seed:tool_call>",
    "glm-4.5": lambda n, a: f"<tool_call>{n}{glm(a, chr(10))}</tool_call>",
    "glm-4.7": lambda n, a: f"<tool_call>{n}{glm(a)}</tool_call><|observation|>",
    "glm with json": lambda n, a: f"<tool_call>{n} {json.dumps(a)}</tool_call>",
    "glm, stripped": lambda n, a: f"{n}{glm(a)}</tool_call>",
    "minimax": lambda n, a: f"<minimax:tool_call>\n{invoke(n, a)}\n</minimax:tool_call>",
    "invoke": lambda n, a: f"<function_calls>\n{invoke(n, a)}\n</function_calls>",
    "deepseek-v3": lambda n, a: deepseek(f"function<｜tool▁sep｜>{n}\n```json\n{json.dumps(a)}\n```"),
    "deepseek-v3.1": lambda n, a: deepseek(f"{n}<｜tool▁sep｜>{json.dumps(a)}"),
    "deepseek-v3.2": lambda n, a: dsml(n, a, "｜DSML｜", "function_calls"),
    "deepseek-v4.1": lambda n, a: dsml(n, a, "｜DSML｜ ", "calls"),
    "step": lambda n, a: (
        f"<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜>{invoke(n, a, 'steptml:')}"
        "<｜tool_call_end｜><｜tool_calls_end｜>"
    ),
    "kimi": lambda n, a: (
        f"<|tool_calls_section_begin|><|tool_call_begin|>functions.{n}:0<|tool_call_argument_begin|>{json.dumps(a)}"
        "<|tool_call_end|><|tool_calls_section_end|>"
    ),
    "mistral": lambda n, a: f"[TOOL_CALLS] [{envelope(n, a)}]",
    "devstral": lambda n, a: f"[TOOL_CALLS]{n}[ARGS]{json.dumps(a)}",
    "devstral with an id": lambda n, a: f"[TOOL_CALLS]{n}[CALL_ID]a1b2c3d4e[ARGS]{json.dumps(a)}</s>",
    "devstral, stripped": lambda n, a: f"{n}{json.dumps(a)}",
    "gemma-4": lambda n, a: f"<|tool_call>{gemma(n, a)}<tool_call|>",
    "gemma-4, unwrapped": gemma,
    "functiongemma": lambda n, a: f"<start_function_call>{gemma(n, a, '<escape>')}<end_function_call>",
    "gemma-3": lambda n, a: f"```tool_code\n{python(n, a)}\n```",
    "llama-3": lambda n, a: f"<|python_tag|>{envelope(n, a, 'name', 'parameters')}<|eom_id|>",
    "llama-3 function": lambda n, a: f"<function={n}>{json.dumps(a)}</function>",
    "llama-4": lambda n, a: f"<|python_start|>[{python(n, a)}]<|python_end|>",
    "lfm": lambda n, a: f"<|tool_call_start|>[{python(n, a)}]<|tool_call_end|>",
    "olmo": lambda n, a: f"<function_calls>{python(n, a)}</function_calls>",
    "pythonic": lambda n, a: f"[{python(n, a)}]",
    "granite": lambda n, a: f"<|tool_call|>[{envelope(n, a)}]",
    "granite-20b": lambda n, a: f"<function_call> {envelope(n, a)}",
    "phi": lambda n, a: f"functools[{envelope(n, a)}]",
    "jamba": lambda n, a: f"<tool_calls>[{envelope(n, a)}]</tool_calls>",
    "nemotron": lambda n, a: f"<TOOLCALL>[{envelope(n, a)}]</TOOLCALL>",
    "command": lambda n, a: f"<|START_ACTION|>[{envelope(n, a, 'tool_name', 'parameters')}]<|END_ACTION|>",
    "internlm": lambda n, a: f"<|action_start|><|plugin|>\n{envelope(n, a, 'name', 'parameters')}<|action_end|>",
    "longcat": lambda n, a: f"<longcat_tool_call>{envelope(n, a)}</longcat_tool_call>",
    "lm studio": lambda n, a: f"[TOOL_REQUEST]\n{envelope(n, a)}\n[END_TOOL_REQUEST]",
    "harmony": lambda n, a: (
        f"<|channel|>commentary to=functions.{n} <|constrain|>json<|message|>{json.dumps(a)}<|call|>"
    ),
    "harmony, recipient first": lambda n, a: f"<|start|>assistant to={n}<|channel|>analysis<|message|>{json.dumps(a)}",
    "json": envelope,
    "json list": lambda n, a: f"[{envelope(n, a)}]",
    "openai": lambda n, a: f'{{"tool_calls": [{{"type": "function", "function": {envelope(n, json.dumps(a))}}}]}}',
}

THOUGHTS = {
    "think": "<think>\n{}\n</think>\n\n",
    "thinking": "<thinking>{}</thinking>",
    "bedrock": "<reasoning>{}</reasoning><reasoning> And so on.</reasoning>",
    "magistral": "[THINK]{}[/THINK]",
    "gemma-4": "<|channel>thought\n{}<channel|>",
    "kimi": "◁think▷{}◁/think▷",
    "seed": "<seed:think>{}</seed:think>",
    "the closing half": "{}\n</think>\n\n",
    "the closing half, in line": "{}</think>",
    "the closing half of harmony": "{}<|end|><|start|>assistant<|channel|>final<|message|>",
}
