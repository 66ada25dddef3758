"""The demo's drawings: a picture, with buttons, for one of its messages, and a customer's photo."""

import dataclasses
import io

from PIL import Image, ImageDraw, ImageFont
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.core.actor import Actor
from portal.journeys.services.automations import save_automation
from portal.pictures.service import store
from portal.senders.buttons import arranged


def add_picture_and_buttons(session: Session, actor: Actor, automation: Automation) -> None:
    draft, picture = automation.as_draft(), store(session, actor.organization_id, _glasses())
    first = dataclasses.replace(draft.steps[0], picture=picture, buttons=arranged(["Tudo certo", "Tenho uma dúvida"]))
    save_automation(session, actor, automation, dataclasses.replace(draft, steps=[first, *draft.steps[1:]]))


def _glasses() -> bytes:
    picture, file = Image.new("RGB", (1600, 560), "#0f5c55"), io.BytesIO()
    pen = ImageDraw.Draw(picture)
    for left in (400, 860):
        pen.rounded_rectangle((left, 140, left + 340, 420), radius=120, outline="white", width=24)
    pen.arc((724, 200, 876, 320), 205, 335, fill="white", width=24)
    for ends in ((300, 200, 412, 240), (1300, 200, 1188, 240)):
        pen.line(ends, fill="white", width=24)
    picture.save(file, "PNG")
    return file.getvalue()


def prescription_photo() -> bytes:
    picture, file = Image.new("RGB", (720, 480), "#fbf8f0"), io.BytesIO()
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(36)
    pen.text((60, 50), "RECEITA (EXEMPLO)", "#0f5c55", font)
    for row, cells in enumerate(
        (("", "Esf.", "Cil.", "Eixo"), ("OD", "-1,75", "-0,50", "180"), ("OE", "-2,00", "-0,25", "170"))
    ):
        pen.line((60, 220 + 90 * row, 660, 220 + 90 * row), "#8fa9a5", 2)
        for column, cell in enumerate(cells):
            pen.text((70 + 155 * column, 160 + 90 * row), cell, "#1c2b2a", font)
    picture.save(file, "JPEG")
    return file.getvalue()
