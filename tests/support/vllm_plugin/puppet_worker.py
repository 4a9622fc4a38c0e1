"""Stands in for vLLM's forward pass alone.

`$PUPPET/script.json` lists rules, each a regex and its replies. The first rule that matches the prompt gives its next
reply, and repeats its last. In a reply, ITEM is the regex's first group, and `@die` is where the engine dies. Each
prompt is added to `$PUPPET/seen.jsonl`.
"""

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import torch
from tokenizers import Tokenizer
from vllm.v1.outputs import ModelRunnerOutput

FOLDER = Path(os.environ["PUPPET"])
RETURN_TOKEN = 200_002


class Worker:
    def __init__(self, vllm_config, **_):
        self.vllm_config, self.requests = vllm_config, {}
        self.tokenizer = Tokenizer.from_file(f"{vllm_config.model_config.model}/tokenizer.json")

    def __getattr__(self, name):
        """`init_device`, `load_model`, `shutdown` and the like have nothing to do."""
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *arguments, **keywords: None

    def get_supported_tasks(self):
        return ("generate",)

    def determine_available_memory(self):
        return 2**28

    def get_kv_cache_layer_configs(self):
        from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
        from vllm.v1.kv_cache_interface import AttentionSpec

        block_size = self.vllm_config.cache_config.block_size
        spec = AttentionSpec(block_size=block_size, num_kv_heads=1, head_size=8, dtype=torch.bfloat16)
        return {"model.layers.0.attn": FullAttentionManager.layer_config(spec)}

    def get_supported_kv_cache_layouts(self):
        return ["LBHNC"]

    def compile_or_warm_up_model(self):
        return SimpleNamespace(language_model=0.0, encoder=0.0, num_kv_blocks=None)

    def execute_model(self, step):
        for id in step.finished_req_ids:
            self.requests.pop(id, None)
        for new in step.scheduled_new_reqs:
            unread = len(new.prompt_token_ids) - new.num_computed_tokens
            self.requests[new.req_id] = SimpleNamespace(unread=unread, reply=self._reply(new.prompt_token_ids))
        ids, sampled = list(step.num_scheduled_tokens), []
        for id in ids:
            request = self.requests[id]
            request.unread -= step.num_scheduled_tokens[id]
            sampled.append([] if request.unread > 0 else [next(request.reply, RETURN_TOKEN)])
        if [None] in sampled:
            raise RuntimeError("CUDA out of memory (scripted)")
        return ModelRunnerOutput(req_ids=ids, sampled_token_ids=sampled)

    def _reply(self, tokens):
        prompt = self.tokenizer.decode(tokens, skip_special_tokens=False)
        with (FOLDER / "seen.jsonl").open("a") as seen:
            print(json.dumps(prompt), file=seen)
        rules = json.loads((FOLDER / "script.json").read_text())
        match, replies = next((match, replies) for regex, replies in rules if (match := re.search(regex, prompt)))
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        (FOLDER / "script.json").write_text(json.dumps(rules))
        text, dies, _ = reply.replace("ITEM", match[1] if match.groups() else "").partition("@die")
        return iter(self.tokenizer.encode(text).ids + ([None] if dies else []))
