"""A shop on Meta, in which everything that retention empties has been said once, with the word "sigilo"."""

from sqlalchemy import Text, cast, func, select

from portal.core.database import Base
from portal.messages.models import Send
from portal.providers.events import Content, PhoneMessageEvent, Pricing, ReplyEvent, Status, StatusEvent
from portal.senders.models import Sender
from portal.whatsapp_inbound import answers, phone_messages, replies, statuses
from portal.whatsapp_inbound.models import Reply
from tests.journeys.helpers import CANCELLATION, DELIVERY, SALE
from tests.support.providers import completion
from tests.support.records import photo
from tests.support.shop import Shop, phone, work

THANKS = {"template": {"name": "obrigado", "parameters": ["{nome}", "{rb.order_number}, sigilo"]}}
QUESTION = {"ai": {"instructions": "Peça uma nota.", "fallback": "De 0 a 10?"}, "asks_score": {}}


def hear(shop, message_id, text, who=1, content=Content.TEXT, **more):
    replies.hear(shop.db, shop.one(Sender), ReplyEvent(message_id, phone(who), None, content, text, **more))
    return shop.all(Reply)[-1]


def tell_story(new_shop, model):
    shop = new_shop(Shop.automation(SALE, steps=[THANKS]), Shop.automation(DELIVERY, steps=[QUESTION]), provider="meta")
    shop.sale = shop.send(note="sigilo")
    shop.send(CANCELLATION, order="900", note="sigilo")
    read = StatusEvent(shop.one(Send).provider_message_id, Status.READ, pricing=Pricing("utility", True))
    statuses.note(shop.db, shop.one(Sender), read)
    answers.answer(shop.db, shop.actor, hear(shop, "asked", "É sigilo?"), "É sigilo, sim.")
    model.script.append(completion("Em sigilo: de 0 a 10?"))
    shop.send(DELIVERY)
    hear(shop, "scored", "Nota 3, em sigilo")
    hear(shop, "edited", "Nota 4, em sigilo", edit_of="scored")
    photo(shop, hear(shop, "photo", "", content=Content.IMAGE))
    typed = PhoneMessageEvent("typed", phone(1), None, Content.TEXT, "Fica em sigilo")
    phone_messages.note(shop.db, shop.one(Sender), typed)
    work()
    return shop


def tables_with(db, word):
    """Searches every column of every table. A row's text shows bytes in hexadecimal."""
    has_word = (
        select(func.count())
        .select_from(table)
        .where(cast(table.table_valued(), Text).regexp_match(f"{word}|{word.encode().hex()}"))
        .label(name)
        for name, table in Base.metadata.tables.items()
    )
    return {name for name, count in db.execute(select(*has_word)).one()._asdict().items() if count}
