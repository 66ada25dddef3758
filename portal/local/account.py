"""Whom the embedded servers run as. PostgreSQL refuses root, so root lends them an unprivileged account."""

import os
import pwd
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from portal.core.errors import SetupError


def is_root() -> bool:
    return os.geteuid() == 0


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def for_cluster(cls, cluster: Path) -> Self:
        if not is_root():
            return cls(os.geteuid(), os.getegid())
        if cluster.exists() and (owner := cluster.stat()).st_uid != 0:
            return cls(owner.st_uid, owner.st_gid)
        for name in ("postgres", "nobody"):
            try:
                user = pwd.getpwnam(name)
            except KeyError:
                continue
            return cls(user.pw_uid, user.pw_gid)
        raise SetupError("PostgreSQL refuses root and there is no `postgres` or `nobody` user. Run as a normal user.")

    def process_options(self) -> dict[str, Any]:
        """Arguments for `subprocess`. The bare environment keeps secrets and PG* variables from the servers."""
        inherited = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        identity = {"user": self.uid, "group": self.gid, "extra_groups": []} if is_root() else {}
        return {"env": inherited | {"LC_ALL": "C"}, "cwd": "/", **identity}

    def run(self, *command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
        options = self.process_options()
        return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", errors="replace", **options)

    def make_private(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        # In /tmp, somebody else may have taken the name first.
        if not stat.S_ISDIR(found.st_mode) or found.st_uid not in (self.uid, os.geteuid()):
            raise SetupError(f"{folder} is a link or belongs to another user. Remove it and start again.")
        folder.chmod(0o700)
        if is_root():
            os.chown(folder, self.uid, self.gid)

    def admit_to(self, folder: Path) -> None:
        """Lets the account pass through `folder` without listing it. The folders above are not ours to open."""
        if not is_root():
            return
        folder.chmod(folder.stat().st_mode | stat.S_IXGRP | stat.S_IXOTH)
        if self.run("/bin/sh", "-c", 'cd "$0"', folder).returncode != 0:
            raise SetupError(
                f"PostgreSQL refuses to run as root, and other users cannot reach {folder}.\n"
                "Set JORNADAS_DATA_DIR to a place such as /var/lib/jornadas, or run as a normal user."
            )
