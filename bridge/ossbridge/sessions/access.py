"""What a host may reach: which folders, which sessions and which modes. Every way in asks here."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from ossbridge.errors import BadInput
from ossbridge.host import Host
from ossbridge.settings import MODES, Mode, Settings
from ossbridge.store.sessions import Session, Sessions
from ossbridge.text import one_line

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Access:
    settings: Settings
    store: Sessions

    def root(self, cwd: str | Path, host: Host) -> Path:
        """Return `cwd` with links resolved. Raises `BadInput` unless it is a folder that `host` may work in."""
        shown = one_line(str(cwd), 300)
        if not os.path.isabs(cwd) or "\0" in str(cwd):
            raise BadInput(f"`cwd` must be an absolute path, not {shown!r}.")
        root = Path(os.path.realpath(cwd))
        if not self.allows(root, host):
            logger.info("refused a folder outside allowed_roots")
            allowed = ", ".join(map(str, self.settings.allowed_roots))
            raise BadInput(f"`cwd` {shown} is outside allowed_roots. Use a folder in: {allowed}.")
        if not os.path.isdir(root):
            raise BadInput(
                f"`cwd` {shown} is not a folder on the machine that runs ossbridge. Give the project's path."
            )
        return root

    def session(self, session_id: str, host: Host) -> Session:
        """Return the session. One outside `allowed_roots` is refused, even for reading."""
        session = self.store.get(session_id)
        if not self.allows(session.cwd, host):
            logger.info("refused session %s, which is outside allowed_roots", session.id)
            raise BadInput(f"Session {session_id} works outside allowed_roots. Start a new session.")
        return session

    def writable_session(self, session_id: str, host: Host) -> Session:
        """Return the session, if its folder is still there."""
        session = self.session(session_id, host)
        self.root(session.cwd, host)
        return session

    def admit(self, session_id: str, host: Host) -> None:
        """Refuse a session that `host` may not reach. One that does not exist is no error here."""
        if host.remote and self.store.exists(session_id):
            self.session(session_id, host)

    def mode(self, asked: Mode | None, host: Host) -> Mode:
        """Return the mode to use. Above a remote caller's `max_mode`, a default is lowered and a request refused."""
        mode, ceiling = asked or self.settings.mode or host.default_mode, self.settings.max_mode
        if mode not in MODES:
            raise BadInput(f"There is no mode {mode!r}. The modes are: {', '.join(MODES)}.")
        if not host.remote or MODES.index(mode) <= MODES.index(ceiling):
            return mode
        if asked:
            logger.info("refused mode %s, which is above max_mode", mode)
            raise BadInput(
                f"Mode {asked} is above this server's max_mode, {ceiling}. "
                "Ask for less, or have the operator raise max_mode in ossbridge's settings."
            )
        return ceiling

    def may_name_commands(self, host: Host) -> bool:
        """Whether `host` may attach a server by its command. A remote one may if `max_mode` lets it run any."""
        return not host.remote or self.settings.max_mode == "bypassPermissions"

    def allows(self, root: Path, host: Host) -> bool:
        allowed = self.settings.allowed_roots if host.remote else ()
        return not allowed or any(root.is_relative_to(os.path.realpath(folder)) for folder in allowed)
