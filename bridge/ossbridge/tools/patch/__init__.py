"""The patch format that GPT-OSS was trained on: its parser, and the matcher that finds each hunk's place."""
