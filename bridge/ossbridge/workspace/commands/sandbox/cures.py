"""What a user must do to get a bubblewrap that works."""

import os
import re
import shlex
import sys
from pathlib import Path

from ossbridge.workspace.commands.programs import trusted
from ossbridge.workspace.git import text

RESTRICTION = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_REFUSED = re.compile(r"setting up uid map: Permission denied|RTM_NEWADDR: Operation not permitted")
_CAUSES = {
    r"ENOSPC|No space left|max_\w+_namespaces": "This machine allows no user namespaces, which bubblewrap needs. Run: "
    "sudo sysctl -w user.max_user_namespaces=10000",
    r"create (?:a )?new namespace|new namespace failed|make / slave|mount proc|pivot_root": "Bubblewrap may not make "
    "namespaces and mounts here. In Docker, start the container with: --security-opt seccomp=unconfined "
    "--security-opt apparmor=unconfined --security-opt systempaths=unconfined",
}


def bubblewrap_cure(fault: str | None) -> str:
    """Return the cause and the cure. `fault` is what its trial said, or None if the setting kept it from one."""
    if sys.platform != "linux":
        return "Bubblewrap runs only on Linux."
    if fault is None:
        return 'To use bubblewrap, set sandbox = "auto".'
    program, is_restricted = trusted("bwrap"), text(RESTRICTION).strip() == "1" and os.geteuid() != 0
    if not program:
        install = "Bubblewrap is not installed. On Debian and Ubuntu, run: sudo apt-get install bubblewrap"
        return f"{install} && {_loading_a_profile('/usr/bin/bwrap')}" if is_restricted else install
    if is_restricted or _APPARMOR_REFUSED.search(fault):
        cause = "AppArmor lets no bubblewrap run until it has a profile, as on Ubuntu 24.04."
        return f"{cause} Run: {_loading_a_profile(os.path.realpath(program))}"
    known = (cure for pattern, cure in _CAUSES.items() if re.search(pattern, fault))
    return next(known, f"Mend {program}, which fails ({fault}).")


def _loading_a_profile(program: str) -> str:
    profile = f'abi <abi/4.0>, profile bwrap "{program}" flags=(unconfined) {{ userns, }}'
    file = "/etc/apparmor.d/bwrap"
    return f"echo {shlex.quote(profile)} | sudo tee {file} && sudo apparmor_parser -r {file}"
