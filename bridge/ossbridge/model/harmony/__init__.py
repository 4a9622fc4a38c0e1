"""Harmony, the format in which GPT-OSS reads and writes. It is handled as text, so no vocabulary is needed."""
