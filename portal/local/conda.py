"""Installs a server from conda-forge into a cache that all data folders share."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

import platformdirs

from portal.local.account import is_root
from portal.local.supervisor import say

COMPLETE = ".complete"


def cache_folder() -> Path:
    # Root's home is closed to the account that runs the servers.
    return Path("/var/cache/jornadas") if is_root() else platformdirs.user_cache_path("jornadas")


def install(package: str, major: int) -> Path | None:
    """The folder of the package's programs, downloaded on first use; None if that fails."""
    prefix = cache_folder() / f"{package}-{major}"
    if not (prefix / COMPLETE).exists():
        try:
            _install_once(f"{package} {major}.*", prefix)
        except OSError as error:
            say(f"Cannot install {package}: {error}")
            return None
    return prefix / "bin" if (prefix / COMPLETE).exists() else None


def _install_once(spec: str, prefix: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    prefix.parent.chmod(0o755)
    with (prefix.parent / "install.lock").open("a+b") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / COMPLETE).exists():
            return
        say(f"Downloading {spec} from conda-forge into {prefix} (only this once)...")
        shutil.rmtree(prefix, ignore_errors=True)
        # py-rattler gets a process of its own, which shares the lock in case it outlives this one.
        command: list[str | Path] = [sys.executable, "-P", "-m", __name__, spec, prefix]
        if (status := subprocess.run(command, stdin=lock, umask=0o022, check=False).returncode) < 0:
            say(f"The download was ended by signal {-status}.")


async def _download(spec: str, prefix: Path) -> None:
    import rattler

    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
    (prefix / COMPLETE).touch()


def _download_and_exit(spec: str, prefix: Path) -> NoReturn:
    """Skips the interpreter's shutdown, during which py-rattler's threads can still call into it and crash."""
    try:
        asyncio.run(_download(spec, prefix))
    except KeyboardInterrupt:
        os._exit(1)
    except Exception as error:
        say(f"The download failed: {error}")
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    _download_and_exit(sys.argv[1], Path(sys.argv[2]))
