import pytest

from portal.scores.rules import Tally, score_in

BARE = {
    10: [
        "10",
        "nota 10",
        "dez!",
        "Nota: 10",
        "10/10",
        "🔟",
        "10 👏👏",
        "NOTA DEZ",
        "*10*",
        "10!!!",
        "Dou nota 10",
        "um 10",
        "10 de 10",
    ],
    9: ["9", " 9. ", "09", "9️⃣", "nove", "Minha nota é 9", "eu daria um 9", "9/10"],
    1: ["1", "um", "nota 1", "nota um"],
    0: ["0", "zero", "Nota zero"],
    3: ["três", "tres"],
}
POLITE = {10: ["10, obrigada", "Bom dia! 10", "Com certeza 10", "10 pra vocês", "Oi, boa tarde, nota 10. Obrigado"]}
COMMENTED = {
    10: ["Nota 10 para a equipe toda", "Ótimo atendimento, nota 10", "10\nA Carla é ótima"],
    4: [
        "4, demorou muito",
        "Nota 4. Demorou 10 dias",
        "4 - a armação entortou",
        "Demorou demais. Nota 4",
        "4. Quando posso trocar?",
    ],
}
NO_SCORE = [
    *(
        "passo aí dia 5",
        "5 minutos",
        "10h",
        "às 10",
        "10:30",
        "11",
        "100",
        "-1",
        "8,5",
        "9.5",
        "8 ou 9",
        "nota 8 ou 9",
        "7/8",
    ),
    *(
        "2 óculos",
        "um momento",
        "Rua das Flores, 10",
        "10?",
        "de 0 a 10?",
        "nota fiscal 10",
        "preciso da nota 5",
        "R$ 10",
        "10%",
    ),
    *(
        "5, 6 horas",
        "nota 9 e meio",
        "nota um pouco baixa",
        "05/10",
        "nota 10 no atendimento, nota 3 no prazo",
        "",
        "👍",
        "41 99999-0001",
    ),
]
BARE[10] += ["Nota10", "Nota 10,0", "Pra mim 10", "Para mim é nota 10", "Dou uma nota 10", "Vocês são 10"]
COMMENTED[10] += ["10 gostei muito", "O atendimento foi nota 10", "Nota 10, 100% satisfeita"]
COMMENTED |= {0: ["0 péssimo atendimento"], 1: ["Nota 1, veio torto"]}
NO_SCORE += ["1) a lente risca", "1. Está torto 2. quero trocar", "+2", "Oi, -2", "São 2", "2, por favor", "5⭐"]
NO_SCORE += ["A nota 2 via vocês mandam", "Atendimento nota 10, mas o óculos nota 3", "Não dou nota 10"]


def cases(table):
    return [(text, value) for value, texts in table.items() for text in texts]


@pytest.mark.parametrize(("text", "value"), cases(BARE) + cases(POLITE))
def test_a_score_with_nothing_to_read(text, value):
    assert score_in(text)[:2] == (value, False)


@pytest.mark.parametrize(("text", "value"), cases(COMMENTED))
def test_a_score_with_a_comment(text, value):
    assert score_in(text)[:2] == (value, True)


@pytest.mark.parametrize("text", NO_SCORE)
def test_no_score(text):
    assert score_in(text) is None


def test_nps_is_the_high_share_less_the_low():
    assert [each.nps for each in (Tally(1, 1, 2), Tally(3, 0, 0), Tally(0, 2, 0), Tally())] == [25, -100, 0, None]
