import io
from datetime import timedelta

import pytest
from PIL import Image

from portal.core.errors import RefusedError
from portal.pictures import service as pictures
from portal.pictures.models import Picture
from portal.pictures.rules import MAX_BYTES, as_jpeg
from tests.approvals.helpers import attach, editor
from tests.support.pictures import picture
from tests.support.shop import work

pytestmark = pytest.mark.usefixtures("sweeping")


def stored(upload):
    return Image.open(io.BytesIO(as_jpeg(upload)))


@pytest.mark.parametrize(
    ("kind", "mode"), [("JPEG", "CMYK"), ("JPEG", "L"), ("PNG", "P"), ("PNG", "1"), ("PNG", "I;16"), ("WEBP", "RGBA")]
)
def test_any_kind_becomes_an_rgb_jpeg_that_a_phone_can_show(kind, mode):
    found = stored(picture((2000, 500), 0, kind, mode))
    assert (found.format, found.mode, found.size) == ("JPEG", "RGB", (1600, 400))


def test_a_photo_is_turned_upright_and_loses_its_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Câmera"
    found = stored(picture((40, 20), kind="JPEG", exif=exif))
    assert found.size == (20, 40) and not found.getexif()


def test_a_transparent_logo_stands_on_white():
    assert stored(picture(colour=(0, 0, 0, 0), mode="RGBA")).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: b"", "não é uma imagem"),
        (lambda: picture(kind="GIF"), "não é uma imagem"),
        (lambda: picture(kind="JPEG")[:-300], "não é uma imagem"),
        (lambda: picture() + bytes(MAX_BYTES), "10 MB"),
        (lambda: picture((6000, 6000), 0, mode="1"), "megapixels"),
        (lambda: picture((20000, 20000), 0, mode="1"), "megapixels"),
    ],
)
def test_what_is_no_picture_or_too_large_is_refused(make, why):
    with pytest.raises(RefusedError, match=why):
        as_jpeg(make())


def test_only_a_picture_that_nothing_used_is_forgotten(shop, clock):
    attach(editor(shop)).submit()
    attach(editor(shop))
    unsaved = attach(editor(shop), picture(colour="red"))
    clock.shift(timedelta(days=2, minutes=1))
    work()
    assert shop.admin.get(f"/pictures/{shop.one(Picture).digest}.jpg").mimetype == "image/jpeg"
    assert "Anexe-a de novo" in editor(shop).submit({"steps-0-picture": unsaved.values["steps-0-picture"]}).words


def test_another_organizations_picture_cannot_be_used(shop, new_shop):
    other = new_shop()
    digest = pictures.store(other.db, other.id, picture())
    assert "Anexe-a de novo" in editor(shop).submit({"steps-0-picture": digest}).words
