#!/bin/sh
# Codex delegates a job in the current folder to ossbridge. This registers ossbridge in ~/.codex/config.toml.
#
#     examples/codex.sh "Rename User to Account everywhere" "pytest -q"
set -eu
job=${1:?usage: codex.sh JOB CHECK}
check=${2:?usage: codex.sh JOB CHECK}
ossbridge setup codex --write

codex exec --skip-git-repo-check - <<END
Delegate this job with ossbridge's run_task. Report the receipt's status, changes and warnings.
Job: $job
Check: $check
END
