#!/bin/sh
# Claude Code delegates a job in the current folder to ossbridge. Your own configuration is not changed.
#
#     examples/claude_code.sh "Rename User to Account everywhere" "pytest -q"
set -eu
job=${1:?usage: claude_code.sh JOB CHECK}
check=${2:?usage: claude_code.sh JOB CHECK}
config=$(ossbridge setup claude-code)

claude -p --mcp-config "$config" --allowedTools mcp__ossbridge <<END
Delegate this job with ossbridge's run_task. Report the receipt's status, changes and warnings.
Job: $job
Check: $check
END
