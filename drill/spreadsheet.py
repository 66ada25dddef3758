"""A file of past customers, and the campaign that then writes to some of them."""

import csv
import io
from dataclasses import dataclass, field

from drill import chains
from drill.evidence import Message, Person
from drill.people import FAR, Customer, born_on, day_of

FIRST_NUMBER, MOST_ROWS = 50_000_000, 1_000_000
"""The customers of RB's events come before the first."""
_HEADER = (
    "nome telefone loja consentimento_whatsapp data_nascimento validade_receita data_compra valor_compra etiquetas"
)
_CONSENTS = {3: ("N", "consent_revoked"), 11: ("", "no_consent")}
"""By a row's place among each twenty. The others have `S`."""
_UNWANTED = 16


@dataclass
class Spreadsheet:
    chain: str
    campaign: str
    content: bytes = b""
    rows: list[Person] = field(default_factory=list)
    on_import: list[Message] = field(default_factory=list)
    audience: dict[Customer, Message] = field(default_factory=dict)


def write(chain: str, cycle: int, rows: int, audience: int, now: float) -> Spreadsheet:
    sheet, today, text = Spreadsheet(chain, f"campanha{cycle}"), day_of(now), io.StringIO()
    lines = csv.writer(text)
    lines.writerow(_HEADER.split())
    for place in range(rows):
        customer = Customer(chain, FIRST_NUMBER + cycle * MOST_ROWS + place + 1)
        consent, withheld_for = _CONSENTS.get(place % 20, ("S", None))
        birthday = today if place % 97 == 3 else today + FAR if place % 4 == 0 else None
        expiry = today + FAR if place % 7 == 3 else None
        sheet.on_import += [customer.greeting(birthday, withheld_for=withheld_for)] if birthday else []
        sheet.on_import += [customer.reminder(expiry, withheld_for=withheld_for)] if expiry else []
        tags = [chains.UNWANTED_TAG] if place % 20 == _UNWANTED else []
        if place < audience:
            reason = withheld_for or ("condition_unmet" if tags else None)
            sheet.audience[customer] = customer.message(
                sheet.campaign, now, withheld_for=reason, holdout_percent=chains.HOLDOUT_PERCENT
            )
            tags.append(sheet.campaign)
        person = [customer.name, customer.phone, customer.shop, consent, birthday and born_on(birthday)]
        lines.writerow([*person, expiry, "2020-01-02", "250.00", ",".join(tags)])
        sheet.rows.append(Person(chain, customer.name, customer.phone, 1, int(bool(expiry)), int(bool(consent))))
    sheet.content = text.getvalue().encode()
    return sheet
