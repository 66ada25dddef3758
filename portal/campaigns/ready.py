"""Ready-written campaigns, and the draft with which a new one begins."""

import dataclasses
from dataclasses import dataclass

from sqlalchemy.orm import Session

from portal.automations.ready import OPT_OUT, SHOP_HOURS, suits_shop_numbers
from portal.automations.rules import AutomationDraft, StepDraft
from portal.automations.service import free_name
from portal.campaigns import service
from portal.campaigns.models import Campaign
from portal.campaigns.rules import Plan
from portal.conditions.bought import UnlessBought
from portal.core.actor import Actor
from portal.core.database import lock_organization, use_case
from portal.core.i18n import lazy
from portal.journeys import listing
from portal.journeys.audience import Audience
from portal.shops.queries import open_shops, senders_for
from portal.triggers.campaign import CAMPAIGN

USUAL_HOLDOUT_PERCENT, HELD_OUT_FROM = 10, 2_000
"""A hold-out is proposed for an audience of at least that size. In a smaller one it would seldom show anything."""


@dataclass(frozen=True)
class ReadyCampaign:
    name: str
    body: str


READY = {
    "expiring": ReadyCampaign(
        lazy("Prescriptions about to expire"),
        "Olá, {primeiro_nome}! Aqui é da {loja}. A sua receita de óculos vence nos próximos meses. Que tal marcar uma "
        "consulta com o seu oftalmologista? Com a receita nova, é só responder por aqui que a gente ajuda.",
    ),
    "expired": ReadyCampaign(
        lazy("Expired prescriptions"),
        "Olá, {primeiro_nome}! Aqui é da {loja}. Pelo nosso cadastro, a sua receita de óculos já venceu, e o grau pode "
        "ter mudado. Vale marcar uma consulta. Com a receita nova, é só responder por aqui que a gente ajuda.",
    ),
    "gone": ReadyCampaign(
        lazy("Customers who have not come back"),
        "Olá, {primeiro_nome}! Aqui é da {loja}. Faz tempo que não vemos você. Como estão os seus óculos? Passe por "
        "aqui para a gente conferir o ajuste e mostrar as novidades, ou responda esta mensagem.",
    ),
    "refill": ReadyCampaign(
        lazy("Lens refills"),
        "Olá, {primeiro_nome}! Aqui é da {loja}. As suas lentes de contato estão acabando? Responda por aqui e a gente "
        "separa a reposição para você.",
    ),
}


@use_case
def create(session: Session, actor: Actor, name: str, audience: Audience, ready: ReadyCampaign | None) -> Campaign:
    """A draft with business hours, from the shops' numbers or the only one."""
    is_large = listing.count(session, actor.organization_id, audience) >= HELD_OUT_FROM
    lock_organization(session, actor.organization_id)
    steps = [StepDraft(0, f"{ready.body}\n\n{OPT_OUT}", conditions={UnlessBought.code: True})] if ready else []
    draft = AutomationDraft(free_name(session, actor.organization_id, name), CAMPAIGN, None, steps, hours=SHOP_HOURS)
    draft = dataclasses.replace(draft, holdout_percent=USUAL_HOLDOUT_PERCENT * is_large, latest_step_only=True)
    if suits_shop_numbers(session, actor) and any(each.sender_id for each in open_shops(session, actor)):
        draft = dataclasses.replace(draft, shop_sender=True, shop_hours=True)
    else:
        senders = senders_for(session, actor)
        choices = [each for each in senders if not each.is_sandbox] or senders
        draft = dataclasses.replace(draft, sender_id=choices[0].id if len(choices) == 1 else None)
    return service.save(session, actor, None, draft, Plan(audience))
