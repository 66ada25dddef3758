"""Ready-written campaigns."""

from dataclasses import dataclass

from portal.core.i18n import lazy


@dataclass(frozen=True)
class ReadyCampaign:
    name: str
    body: str


READY = {
    "expiring": ReadyCampaign(
        lazy("Prescriptions about to expire"),
        "Olá, {primeiro_nome}! Aqui é da {loja}. A sua receita de óculos está perto de vencer. Que tal marcar uma "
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
