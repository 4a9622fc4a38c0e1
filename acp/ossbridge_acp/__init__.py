"""ossbridge as an ACP agent, for Zed and other editors. docs/zed.md describes it."""
