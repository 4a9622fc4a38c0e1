# Run the tests
test *arguments:
    uv run pytest -n auto {{arguments}}

# Check style, types and the direction of imports
lint:
    uv run ruff check
    uv run ruff format --check
    uv run mypy
    uv run lint-imports

# Format the code, and mend what ruff can
format:
    uv run ruff check --fix-only
    uv run ruff format

# Record what an idle MCP server answers, after a change to the catalogue or the version
answers:
    uv run python tests/mcp_door/record.py

# Record what the real test runners and checkers print for the tests' small projects; needs them all on PATH
samples *names:
    uv run python tests/findings/samples.py {{names}}

# Delegate a bug fix over MCP; needs no GPU
demo:
    uv run examples/demo.py

# Measure ossbridge beside its peers; needs Linux and an idle machine
bench *arguments:
    uv run benchmarks/run.py {{arguments}}

# The long fault run
faults:
    FAULTS=long uv run pytest tests/faults -s

# Run real vLLM on the CPU, and two of them behind LiteLLM; needs Linux, root and 5 GB
vllm *arguments:
    REAL_VLLM=1 uv run pytest tests/model/test_real_vllm.py -s {{arguments}}

# Run Django on Postgres, package managers, monorepos and Vite in the sandbox as the user nobody; needs Linux, root and chromium
applications *arguments:
    tests/applications/run {{arguments}}

# Run a real model through ossbridge and aider; needs Linux, bubblewrap and a C++ compiler, or a server's --url
yield *arguments:
    uv run benchmarks/run_yield.py {{arguments}}
