"""Compiles scripted replies into a tiny GGUF of the real `gpt-oss` architecture. Nothing is trained.

Layer 0 (sliding window) copies codes of the previous 15 tokens into the residual stream. Layer 1 (full attention)
finds the cue and counts calls; its MLP is a lookup table from (cue, count, last 16 tokens) to the next token. Off
script, the model emits <|return|>. The vocabulary is the real o200k_harmony, so token counts are those of GPT-OSS.
"""

import gguf
import numpy as np
from openai_harmony import load_harmony_encoding

N_TEXT, N_VOCAB, FIRST_CUE = 199_998, 201_088, 200_100
RETURN, CALL = 200_002, 200_012
GRAM, BITS, CUE_BITS, HEAD, WIDTH = 16, 10, 6, 16, 192
ROPE_BASE, EPS, SINK_CALLS = 1e10, 1e8, 8
# Where things live in the residual stream, after GRAM token codes.
OUT = GRAM * BITS
CUE_IN, CUE_OUT = OUT + BITS, OUT + BITS + CUE_BITS
CUE_RANK, IS_CALL, COUNT, ONE = range(CUE_OUT + CUE_BITS, CUE_OUT + CUE_BITS + 4)


def signs(number, bits):
    return np.array([1.0 if number >> b & 1 else -1.0 for b in range(bits)], np.float32)


def add_tokenizer(w, encoding, cues):
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [b for b in range(256) if b not in visible]
    table = {b: chr(256 + i) for i, b in enumerate(hidden)}
    raw = (bytes(encoding._inner.decode_bytes([i])) for i in range(N_TEXT))
    tokens = [piece.decode("latin-1").translate(table) for piece in raw]
    rank = {token: i for i, token in enumerate(tokens)}
    merges = []
    for t in tokens:
        pairs = [(t[:i], t[i:]) for i in range(1, len(t)) if t[:i] in rank and t[i:] in rank]
        merges += [" ".join(p) for p in sorted(pairs, key=lambda p: (rank[p[0]], rank[p[1]]))]
    tokens += [encoding.decode([i]) for i in range(N_TEXT, CALL + 1)]
    tokens += [f"<|reserved_{i}|>" for i in range(CALL + 1, N_VOCAB)]
    kinds = [gguf.TokenType.NORMAL] * N_TEXT + [gguf.TokenType.CONTROL] * (N_VOCAB - N_TEXT)
    for i, cue in enumerate(cues[1:], 1):
        tokens[FIRST_CUE + i], kinds[FIRST_CUE + i] = cue, gguf.TokenType.USER_DEFINED
    w.add_tokenizer_model("gpt2")
    w.add_tokenizer_pre("gpt-4o")
    w.add_token_list(tokens)
    w.add_token_types(kinds)
    w.add_token_merges(merges)
    w.add_bos_token_id(N_TEXT)
    w.add_eos_token_id(RETURN)
    w.add_array("tokenizer.ggml.eos_token_ids", [RETURN, CALL])  # read by Ollama
    w.add_add_bos_token(False)


def lookup_rules(script, encoding):
    """Yield (cue, calls, is_last_reply, context newest first, next token, priority)."""
    lead = encoding.encode("<|start|>assistant", allowed_special="all")
    for cue, replies in enumerate(script.values()):
        for calls, reply in enumerate(replies):
            ids = lead + encoding.encode(reply, allowed_special="all")
            table = {}
            for i in range(len(lead), len(ids)):
                context = tuple(reversed(ids[max(0, i - GRAM) : i]))
                if table.setdefault(context, ids[i]) != ids[i]:
                    raise ValueError(f"reply repeats {encoding.decode(context[::-1])!r}")
            for context, token in table.items():
                shorter = sum(context[:n] in table for n in range(1, len(context)))
                yield cue, calls, calls == len(replies) - 1, context, token, 4.0**shorter


def blank_layer(neurons):
    shapes = {
        "attn_q": (GRAM * HEAD, WIDTH), "attn_k": (HEAD, WIDTH), "attn_v": (HEAD, WIDTH),
        "attn_output": (WIDTH, GRAM * HEAD), "ffn_gate_inp": (1, WIDTH),
        "ffn_gate_exps": (1, neurons, WIDTH), "ffn_up_exps": (1, neurons, WIDTH),
        "ffn_down_exps": (1, WIDTH, neurons),
    }  # fmt: skip
    layer = {f"{n}.weight": np.zeros(s, np.float32) for n, s in shapes.items()}
    layer |= {f"{n}.bias": np.zeros(s[:-1], np.float32) for n, s in shapes.items()}
    layer["attn_sinks.weight"] = np.zeros(GRAM, np.float32)
    for norm in ("attn_norm", "post_attention_norm"):  # a huge epsilon makes RMSNorm the identity
        layer[f"{norm}.weight"] = np.full(WIDTH, EPS**0.5, np.float32)
    return layer


def history_layer(neurons):
    """Head j attends to the token j places back, by rotary position alone."""
    layer = blank_layer(neurons)
    layer["attn_k.bias"][:3] = 1
    layer["attn_v.weight"][:BITS, :BITS] = np.eye(BITS)
    speed = ROPE_BASE ** (-np.arange(3) / (HEAD // 2))
    for j in range(1, GRAM):
        query = layer["attn_q.bias"][j * HEAD :]
        query[:3], query[HEAD // 2 :][:3] = 1200 * np.cos(speed * j), -1200 * np.sin(speed * j)
        layer["attn_output.weight"][j * BITS :, j * HEAD :][:BITS, :BITS] = np.eye(BITS)
    return layer


def lookup_layer(neurons, rules, codes):
    layer = blank_layer(neurons)
    key, value, out = (layer[f"attn_{n}.weight"] for n in ("k", "v", "output"))
    # Key slots 6 and 7 rotate too slowly to matter. Head 0 finds the cue, head 1 counts calls.
    key[6, CUE_RANK] = key[7, IS_CALL] = 1
    layer["attn_q.bias"][[6, HEAD + 7]] = 30 * HEAD**0.5
    layer["attn_sinks.weight"][:2] = 20, 30 + np.log(SINK_CALLS)
    value[:CUE_BITS, CUE_IN:CUE_OUT] = out[CUE_OUT:CUE_RANK, :CUE_BITS] = np.eye(CUE_BITS)
    layer["attn_output.bias"][CUE_OUT:CUE_RANK] = -1
    value[CUE_BITS, IS_CALL] = out[COUNT, HEAD + CUE_BITS] = 1  # calls / (calls + SINK_CALLS)

    gate, up, down = (layer[f"ffn_{n}_exps.weight"][0] for n in ("gate", "up", "down"))
    gate_bias, up_bias = (layer[f"ffn_{n}_exps.bias"][0] for n in ("gate", "up"))
    for i, (cue, calls, is_last, context, token, priority) in enumerate(rules):
        pattern = np.zeros(WIDTH, np.float32)
        pattern[: len(context) * BITS] = np.concatenate([codes[t] for t in context])
        pattern[CUE_OUT:CUE_RANK] = signs(cue, CUE_BITS)
        # Two saturating neurons: "at least this many calls" minus "more than this many".
        for n, edge, sign in (2 * i, calls - 0.5, 1), (2 * i + 1, 1e9 if is_last else calls + 0.5, -1):
            gate[n], gate_bias[n] = 40 * pattern, 40 * (1 - np.abs(pattern).sum())
            up[n, COUNT], up_bias[n] = 8000, -8000 * (edge / (edge + SINK_CALLS))
            down[OUT:CUE_IN, n] = sign * priority * codes[token] / 98
    return layer


def build(script, template, path):
    cues = list(script)
    encoding = load_harmony_encoding("HarmonyGptOss")
    rules = list(lookup_rules(script, encoding))
    used = sorted({t for rule in rules for t in (*rule[3], rule[4])})
    assert cues[0] == "" and len(cues) <= 2**CUE_BITS and len(used) < 2**BITS
    codes = {token: signs(i + 1, BITS) for i, token in enumerate(used)}

    embed, unembed = np.zeros((2, N_VOCAB, WIDTH), np.float16)
    embed[:, :BITS], embed[:, ONE], embed[CALL, IS_CALL] = -1, 1, 1
    for token, code in codes.items():
        embed[token, :BITS], unembed[token, OUT:CUE_IN] = code, 30 * code
    for i in range(1, len(cues)):
        embed[FIRST_CUE + i, CUE_IN:CUE_OUT] = signs(i, CUE_BITS) + 1
        embed[FIRST_CUE + i, CUE_RANK] = i
    unembed[RETURN, ONE] = 30

    neurons = -(-2 * len(rules) // 32) * 32
    w = gguf.GGUFWriter(path, "gpt-oss")
    w.add_name("gpt-oss-puppet")
    w.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    w.add_context_length(131072)
    w.add_embedding_length(WIDTH)
    w.add_block_count(2)
    w.add_feed_forward_length(neurons)
    w.add_expert_feed_forward_length(neurons)
    w.add_expert_count(1)
    w.add_expert_used_count(1)
    w.add_head_count(GRAM)
    w.add_head_count_kv(1)
    w.add_key_length(HEAD)
    w.add_value_length(HEAD)
    w.add_sliding_window(128)
    w.add_rope_freq_base(ROPE_BASE)
    w.add_layer_norm_rms_eps(EPS)
    w.add_chat_template(template)
    add_tokenizer(w, encoding, cues)
    w.add_tensor("token_embd.weight", embed)
    w.add_tensor("output.weight", unembed)
    w.add_tensor("output_norm.weight", np.full(WIDTH, EPS**0.5, np.float32))
    for i, layer in enumerate([history_layer(neurons), lookup_layer(neurons, rules, codes)]):
        for name, data in layer.items():
            w.add_tensor(f"blk.{i}.{name}", data)
    w.write_header_to_file()
    w.write_kv_data_to_file()
    w.write_tensors_to_file()
    w.close()
