"""Ready-made journeys: what most optical shops want to say, with hours, lateness limits and stop rules to match."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import time

from sqlalchemy.orm import Session

from portal.automations import service, variables
from portal.automations.hours import SendingHours
from portal.automations.models import Automation
from portal.automations.rules import MINUTES_PER_DAY, AutomationDraft, StepDraft, TemplateUse
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.senders.models import Sender
from portal.triggers.base import Trigger
from portal.triggers.registry import TRIGGERS

LANGUAGE = "pt_BR"
OPT_OUT = "Para não receber mais mensagens, responda SAIR."
BLANKS = {"primeiro_nome": "nome", "loja": "loja", "rb.order_number": "pedido", "rb.recipe_expiry": "validade"}
"""What each variable is called in a template. Meta takes only lowercase letters and underscores."""
MID_MORNING = 10 * 60

DAYTIME = SendingHours(time(8), time(21))
SHOP_HOURS = SendingHours(time(9), time(19), frozenset(range(6)), skip_holidays=True)
"""For messages that invite an answer or a visit. Waiting counts as lateness, and a long weekend takes 62 hours."""


@dataclass(frozen=True)
class ReadyMessage:
    template_name: str
    body: str
    day: int = 0
    late_days: int | None = None
    category: str = "UTILITY"

    @property
    def text(self) -> str:
        return f"{self.body}\n\n{OPT_OUT}"

    @property
    def blanks(self) -> dict[str, str]:
        """Each blank of the template, and the variable that fills it."""
        return {BLANKS[name]: name for name in variables.names_in(self.body)}

    @property
    def template_text(self) -> str:
        return variables.render(self.text, {name: "{{" + blank + "}}" for name, blank in BLANKS.items()})

    def step(self, trigger: Trigger, sender: Sender | None) -> StepDraft:
        offset = self.day * MINUTES_PER_DAY + (MID_MORNING if trigger.counts_from_a_date else 0)
        template = self._template_use(sender) if sender and sender.uses_templates else None
        return StepDraft(offset, self.text, self.late_days and self.late_days * MINUTES_PER_DAY, template)

    def _template_use(self, sender: Sender) -> TemplateUse:
        """Named even before it exists: the automation then waits for Meta's approval, and needs no edit after it."""
        submitted = sender.template(self.template_name, LANGUAGE)
        keys = submitted.layout.keys if submitted else list(self.blanks)
        if not self.blanks.keys() >= set(keys):
            raise RefusedError(
                _(
                    "The sender's template %(name)s has other blanks than the text offered here. Correct it at "
                    "Meta and sync, or build the automation by hand.",
                    name=self.template_name,
                )
            )
        return TemplateUse(self.template_name, LANGUAGE, {key: "{" + self.blanks[key] + "}" for key in keys})


@dataclass(frozen=True)
class Journey:
    name: str
    purpose: str
    trigger: Trigger
    hours: SendingHours
    messages: Sequence[ReadyMessage]
    stop_on_delivery: bool = False
    stop_on_new_prescription: bool = False

    def draft(self, sender: Sender | None) -> AutomationDraft:
        return AutomationDraft(
            str(self.name),
            self.trigger,
            sender.id if sender else None,
            [message.step(self.trigger, sender) for message in self.messages],
            hours=self.hours,
            stop_on_delivery=self.stop_on_delivery,
            stop_on_new_prescription=self.stop_on_new_prescription,
        )


THANKS = Journey(
    lazy("Thanks for the purchase"),
    lazy("Confirms the order, and shows the customer where to ask questions."),
    TRIGGERS.named("venda_convertida"),
    DAYTIME,
    [
        ReadyMessage(
            "pedido_recebido",
            "Olá, {primeiro_nome}! Aqui é da {loja}. Recebemos o pedido {rb.order_number} e agradecemos a sua "
            "confiança. Se tiver qualquer dúvida, é só responder por aqui.",
            late_days=2,
        )
    ],
)
GLASSES_READY = Journey(
    lazy("Glasses ready"),
    lazy("Says that the order can be collected, and reminds twice until it is."),
    TRIGGERS.named("mercadoria_liberada"),
    SHOP_HOURS,
    [
        ReadyMessage(
            "oculos_prontos",
            "Boa notícia, {primeiro_nome}: seus óculos estão prontos! O pedido {rb.order_number} já pode ser retirado "
            "na {loja}. Reserve uns minutinhos para ajustarmos a armação ao seu rosto.",
            late_days=4,
        ),
        ReadyMessage(
            "oculos_prontos_lembrete",
            "Oi, {primeiro_nome}! Passando para lembrar que seus óculos (pedido {rb.order_number}) estão esperando "
            "por você na {loja}. Quando fica bom para vir buscar?",
            day=5,
            late_days=4,
        ),
        ReadyMessage(
            "oculos_prontos_ultimo_lembrete",
            "Olá, {primeiro_nome}. Seu pedido {rb.order_number} continua bem guardado aqui na {loja}. Se estiver "
            "difícil vir até a loja, responda a esta mensagem e combinamos a melhor forma de retirada.",
            day=12,
            late_days=7,
        ),
    ],
    stop_on_delivery=True,
)
ADAPTATION = Journey(
    lazy("Adaptation and satisfaction"),
    lazy("Hears of discomfort before it becomes a return, then asks for a score."),
    TRIGGERS.named("venda_entregue"),
    SHOP_HOURS,
    [
        ReadyMessage(
            "adaptacao_aos_oculos",
            "Oi, {primeiro_nome}! Aqui é da {loja}. Como está a adaptação aos óculos do pedido {rb.order_number}? "
            "Se a armação apertar ou escorregar, ou se a visão não estiver confortável, conte para a gente por aqui.",
            day=7,
            late_days=7,
        ),
        ReadyMessage(
            "pesquisa_de_satisfacao",
            "Olá, {primeiro_nome}! Pensando na sua compra (pedido {rb.order_number}), de 0 a 10, quanto você "
            "recomendaria a {loja} a um amigo? Basta responder com a nota. Sua opinião nos ajuda a melhorar.",
            day=21,
            late_days=10,
        ),
    ],
)
PRESCRIPTION = Journey(
    lazy("Prescription about to expire"),
    lazy("Suggests a new eye exam in good time, and once more after the expiry."),
    TRIGGERS.named("receita_vencida"),
    SHOP_HOURS,
    [
        ReadyMessage(
            "receita_a_vencer",
            "Olá, {primeiro_nome}! Aqui é da {loja}. A receita dos seus óculos vence em {rb.recipe_expiry}. Que tal "
            "já marcar a consulta com seu oftalmologista? Assim você confere se o grau continua o mesmo.",
            day=-30,
            late_days=20,  # It says "vence", so it must lapse before the prescription does.
            category="MARKETING",
        ),
        ReadyMessage(
            "receita_vencida",
            "Oi, {primeiro_nome}! A receita que temos aqui na {loja} venceu em {rb.recipe_expiry}. Se você já tem uma "
            "nova, traga para a gente conferir se as suas lentes ainda são as ideais.",
            day=15,
            late_days=30,
            category="MARKETING",
        ),
    ],
    stop_on_new_prescription=True,
)
BIRTHDAY = Journey(
    lazy("Happy birthday"),
    lazy("A greeting on the day, Sundays and holidays included, with nothing to sell."),
    TRIGGERS.named("aniversario"),
    DAYTIME,  # A greeting lapses with its day, so no day may be closed.
    [
        ReadyMessage(
            "feliz_aniversario",
            "Feliz aniversário, {primeiro_nome}! 🎉 Toda a equipe da {loja} deseja a você um ano de muita saúde, "
            "alegria e coisas bonitas de se ver. Aproveite o seu dia!",
            category="MARKETING",
        )
    ],
)
JOURNEYS = {journey.trigger: journey for journey in (THANKS, GLASSES_READY, ADAPTATION, PRESCRIPTION, BIRTHDAY)}


@use_case
def add(session: Session, actor: Actor, journey: Journey, sender_id: int | None) -> Automation:
    """It starts inactive, so that somebody reads it before any customer does."""
    lock_organization(session, actor.organization_id)
    draft = journey.draft(get_owned(session, Sender, actor.organization_id, sender_id) if sender_id else None)
    name = service.free_name(session, actor.organization_id, draft.name)
    return service.save_automation(session, actor, None, dataclasses.replace(draft, name=name))
