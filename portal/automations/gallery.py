"""The ready-made journeys: what most optical shops want to say, with hours, limits and conditions to match."""

from portal.automations.ready import DAYTIME, SHOP_HOURS, Journey, ReadyMessage
from portal.core.i18n import lazy
from portal.triggers.registry import TRIGGERS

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
    lazy("Says that the order can be collected, and reminds twice unless the customer answers or comes."),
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
            conditions={"unless_replied": True},
        ),
        ReadyMessage(
            "oculos_prontos_ultimo_lembrete",
            "Olá, {primeiro_nome}. Seu pedido {rb.order_number} continua bem guardado aqui na {loja}. Se estiver "
            "difícil vir até a loja, responda a esta mensagem e combinamos a melhor forma de retirada.",
            day=12,
            late_days=7,
            conditions={"unless_replied": True},
        ),
    ],
    stop_on_delivery=True,
    with_directions=ReadyMessage(
        "oculos_prontos_com_endereco",
        "Boa notícia, {primeiro_nome}: seus óculos estão prontos! O pedido {rb.order_number} já pode ser retirado "
        "na {loja}. Reserve uns minutinhos para ajustarmos a armação ao seu rosto.\n\n"
        "Endereço: {endereco}\nHorário: {horario}",
        late_days=4,
    ),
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
            score_thanks="Agradecemos a sua nota, {primeiro_nome}! Se quiser contar o motivo, é só escrever por aqui.",
        ),
    ],
)
MULTIFOCAL = Journey(
    lazy("Multifocal adaptation"),
    lazy("Accompanies the first month with multifocal lenses, when giving up is likeliest."),
    TRIGGERS.named("venda_entregue"),
    SHOP_HOURS,
    [
        ReadyMessage(
            "multifocal_primeiros_dias",
            "Oi, {primeiro_nome}! Aqui é da {loja}. Estranhar os multifocais do pedido {rb.order_number} nos primeiros "
            "dias é comum. Procure usá-los desde cedo, vire a cabeça para onde quer olhar e tenha cuidado redobrado "
            "em escadas. Como está sendo para você?",
            day=3,
            late_days=4,
        ),
        ReadyMessage(
            "multifocal_dez_dias",
            "Olá, {primeiro_nome}! Como vai a adaptação aos multifocais do pedido {rb.order_number}? Se você precisa "
            "levantar muito o queixo para ler, ou sente tontura, passe na {loja}: às vezes basta ajustar a armação.",
            day=10,
            late_days=7,
        ),
        ReadyMessage(
            "multifocal_um_mes",
            "Oi, {primeiro_nome}! Já faz cerca de um mês que você retirou seus multifocais (pedido {rb.order_number}). "
            "Está enxergando bem de perto e de longe? Se algo ainda incomoda, responda por aqui e a {loja} confere as "
            "lentes com você.",
            day=30,
            late_days=10,
        ),
    ],
    conditions={"items_contain": ["multifocal", "multifocais", "progressiva"]},
)
LENS_REFILL = Journey(
    lazy("Contact-lens refill"),
    lazy("Reminds whoever took contact lenses to buy more, unless they already have."),
    TRIGGERS.named("venda_entregue"),
    SHOP_HOURS,
    [
        ReadyMessage(
            "reposicao_de_lentes",
            "Olá, {primeiro_nome}! Aqui é da {loja}. Pelas nossas contas, as suas lentes de contato podem estar no "
            "fim. Quer que a gente já separe a reposição? É só responder por aqui.",
            day=90,
            late_days=10,
            category="MARKETING",
            conditions={"unless_bought": True},
        )
    ],
    conditions={"items_contain": ["lente de contato", "lentes de contato"]},
    day_choices=(30, 90, 180),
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
JOURNEYS = {
    "thanks": THANKS,
    "glasses_ready": GLASSES_READY,
    "adaptation": ADAPTATION,
    "multifocal": MULTIFOCAL,
    "lens_refill": LENS_REFILL,
    "prescription": PRESCRIPTION,
    "birthday": BIRTHDAY,
}


def first_for(trigger: str | None) -> Journey | None:
    return next((each for each in JOURNEYS.values() if each.trigger == trigger), None)
