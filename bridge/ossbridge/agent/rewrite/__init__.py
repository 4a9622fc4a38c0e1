"""Work without tools: the model is given code, and returns it changed. Start reading at `rewriter.py`."""
