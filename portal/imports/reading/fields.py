"""What a column can hold. Each value is the column's own header, and the key under which a choice is stored."""

from portal.core.codes import Labelled
from portal.core.i18n import lazy


class Column(Labelled):
    NAME = "nome", lazy("Name")
    PHONE = "telefone", lazy("Phone")
    BIRTH_DATE = "data_nascimento", lazy("Birth date")
    CONSENT = "consentimento_whatsapp", lazy("WhatsApp consent")
    EMAIL = "email", lazy("E-mail")

    SHOP = "loja", lazy("Shop")
    RB_CODE = "codigo_rb", lazy("Customer's code in RB")
    BOUGHT_ON = "data_compra", lazy("Purchase date")
    TOTAL = "valor_compra", lazy("Purchase amount")
    PRODUCT = "produto", lazy("Product")
    ISSUED_ON = "data_receita", lazy("Prescription date")
    EXPIRES_ON = "validade_receita", lazy("Prescription's expiry date")
    TAGS = "etiquetas", lazy("Tags")

    MIDDLE_NAME = "nome_do_meio", lazy("Middle name")
    SURNAME = "sobrenome", lazy("Surname")
    PHONE_2 = "telefone_2", lazy("Second phone")
    PHONE_3 = "telefone_3", lazy("Third phone")
    PHONE_4 = "telefone_4", lazy("Fourth phone")
    AREA_CODE = "ddd", lazy("Area code")
    AREA_CODE_2 = "ddd_2", lazy("Second phone's area code")


REQUIRED = (Column.NAME, Column.PHONE)
CONTACT_COLUMNS = (Column.NAME, Column.PHONE, Column.BIRTH_DATE, Column.CONSENT, Column.EMAIL)
HISTORY_COLUMNS = (
    Column.SHOP,
    Column.RB_CODE,
    Column.BOUGHT_ON,
    Column.TOTAL,
    Column.PRODUCT,
    Column.ISSUED_ON,
    Column.EXPIRES_ON,
    Column.TAGS,
)
NAME_COLUMNS = (Column.NAME, Column.MIDDLE_NAME, Column.SURNAME)
PHONE_COLUMNS = (Column.PHONE, Column.PHONE_2, Column.PHONE_3, Column.PHONE_4)
AREA_CODE_COLUMNS = (Column.AREA_CODE, Column.AREA_CODE_2)
DATE_COLUMNS = (Column.BIRTH_DATE, Column.BOUGHT_ON, Column.ISSUED_ON, Column.EXPIRES_ON)
