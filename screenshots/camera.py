"""Signs in, sets a scene up, and saves the part of the page that matters."""

import functools
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps
from playwright.sync_api import Browser, BrowserType, FloatRect, Locator, Page

from portal.local import demo

MARGIN = 12
COLOURS = 160
"""A picture with a palette compresses well with no further loss."""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
BROWSER_LANGUAGES = {"pt_BR": "pt_BR", "en": "en_GB"}
"""For the browser's own words, in fields for files and dates. Debian has them in chromium-l10n."""

Scene = Callable[[Page], list[Locator]]
"""Leads the browser to a page, and returns what the picture must hold. With nothing, it is the whole window."""


@dataclass(frozen=True)
class Picture:
    scene: Scene
    language: str
    folder: Path
    email: str = demo.EMAIL
    window: tuple[int, int] = (1120, 760)
    """Narrow, so that the manual need not shrink the picture."""

    @property
    def name(self) -> str:
        return self.scene.__name__.replace("_", "-")

    @property
    def file(self) -> Path:
        return self.folder / f"{self.name}.webp"


class Camera:
    def __init__(self, chromium: BrowserType, program: str, address: str, password: str) -> None:
        self._chromium, self._program, self._address, self._password = chromium, program, address, password
        self._browser_in, self._page_of = functools.cache(self._launch), functools.cache(self._sign_in)

    def take(self, picture: Picture) -> None:
        page, (width, height) = self._page_of(picture.email, picture.language), picture.window
        page.set_viewport_size({"width": width, "height": height})
        token = page.locator("[name=csrf-token]").get_attribute("content") or ""
        page.request.post("/language", form={"language": picture.language, "csrf_token": token}, max_redirects=0)
        parts = picture.scene(page)
        page.mouse.move(0, 0)
        page.evaluate("document.activeElement.blur(), scrollTo({top: 0, behavior: 'instant'}), document.fonts.ready")
        shot = page.screenshot(full_page=True, clip=_around(parts)) if parts else page.screenshot()
        image = Image.open(io.BytesIO(shot)).convert("RGB")
        if parts:  # A margin of the page itself would hold slivers of the neighbours.
            image = ImageOps.expand(image, MARGIN, image.getpixel((0, 0)))  # type: ignore[arg-type]
        image = image.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
        picture.folder.mkdir(parents=True, exist_ok=True)
        image.save(picture.file, lossless=True, quality=100)

    def _launch(self, language: str) -> Browser:
        environment: dict[str, str | float | bool] = {**os.environ, "LANGUAGE": BROWSER_LANGUAGES[language]}
        return self._chromium.launch(executable_path=self._program, args=QUIET, env=environment)

    def _sign_in(self, email: str, language: str) -> Page:
        page = self._browser_in(language).new_page(base_url=self._address)
        page.set_default_timeout(120_000)
        page.goto("/login")
        page.locator("[name=email]").fill(email)
        page.locator("[name=password]").fill(self._password)
        page.keyboard.press("Enter")
        page.wait_for_url("/")
        return page


def _around(parts: list[Locator]) -> FloatRect:
    """One pixel larger than they are, so that its corner has the background's colour."""
    boxes = [box for part in parts if (box := part.bounding_box())]
    left, top = min(box["x"] for box in boxes) - 1, min(box["y"] for box in boxes) - 1
    right, bottom = max(box["x"] + box["width"] for box in boxes), max(box["y"] + box["height"] for box in boxes)
    return {"x": left, "y": top, "width": right + 1 - left, "height": bottom + 1 - top}
