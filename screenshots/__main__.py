import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator

import click
from playwright.sync_api import sync_playwright

from portal.core.i18n import speaking
from portal.local.throwaway import reserved_port, throwaway_folder
from portal.local.up import HOST, PORTAL
from screenshots.camera import Camera
from screenshots.scenes import PICTURES

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
SERVERS = ("DATABASE_URL", "REDIS_URL", "SMTP_URL", "CRM_BACKEND_PUBLIC_URL")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(sorted({each.name for each in PICTURES})))
def main(names: tuple[str, ...]) -> None:
    """Retake the pictures with these names, or all of them."""
    if (chromium := next(filter(None, map(shutil.which, BROWSERS)), None)) is None:
        raise click.ClickException("Chromium is not on PATH.")
    click.echo("Starting a demo...", err=True)
    with running_demo() as (address, password), sync_playwright() as playwright:
        camera = Camera(playwright.chromium, chromium, address, password)
        for picture in PICTURES:
            if not names or picture.name in names:
                with speaking(picture.language):
                    camera.take(picture)
                click.echo(f"{picture.file.stat().st_size // 1000:4} kB  {os.path.relpath(picture.file)}")


@contextlib.contextmanager
def running_demo() -> Iterator[tuple[str, str]]:
    """Yields its address and its logins' password. Nothing of it outlasts the block."""
    with throwaway_folder() as folder, reserved_port() as port:
        environment = {name: value for name, value in os.environ.items() if name not in SERVERS}
        environment["JORNADAS_DATA_DIR"] = str(folder)
        command = [*PORTAL, "up", "--demo", "--port", str(port)]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
            try:
                password = next((line.split()[-1] for line in demo.stdout or () if "Password:" in line), None)
                if password is None:
                    raise click.ClickException("The demo did not start.")
                yield f"http://{HOST}:{port}", password
            finally:
                demo.terminate()
                demo.communicate()


if __name__ == "__main__":
    main(prog_name="scripts/screenshots")
