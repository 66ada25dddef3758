"""Names in greetings."""

import pytest

from portal.automations import ai, variables
from portal.automations.rules import StepDraft
from portal.contacts.models import Contact
from portal.contacts.rules import first_names_differ
from tests.journeys.helpers import SALE, automation


@pytest.mark.parametrize(
    ("stored", "first", "whole"),
    [
        ("MARIA DAS DORES SILVA", "Maria", "Maria das Dores Silva"),
        ("otávio brum", "Otávio", "Otávio Brum"),
        ("JOA\u0303O DE SOUZA E SILVA", "João", "João de Souza e Silva"),
        ("ANA-CLARA D'ÁVILA SANT’ANA", "Ana-Clara", "Ana-Clara D'Ávila Sant’Ana"),
        ("pedro dos reis iii", "Pedro", "Pedro dos Reis III"),
        ("VI E. LI JR.", "Vi", "Vi E. Li Jr."),
        ("Mª DO CARMO", "Mª", "Mª do Carmo"),
        ("Ian McKay De la Rue", "Ian", "Ian McKay De la Rue"),
        ("Sr. João Vaz", "João", "João Vaz"),
        ("Sr.JOÃO VAZ", "João", "João Vaz"),
        ("DONA MARIA", "Maria", "Maria"),
        ("Profª. Dra. Lia Couto", "Lia", "Lia Couto"),
        ("Sr(a). Lia Couto", "Lia", "Lia Couto"),
        ("Sr. e Sra. da Costa", "Costa", "da Costa"),
        ("d. zélia", "Zélia", "Zélia"),
        ("PRADO, DRA. LÍVIA", "Lívia", "Prado, Lívia"),
        ("Rui Paz, Jr.", "Rui", "Rui Paz, Jr."),
        ("Donato Drummond", "Donato", "Donato Drummond"),
        ("Ana Pastor Dias", "Ana", "Ana Pastor Dias"),
        ("Dona", "Dona", "Dona"),
        ("Sr.", "Sr.", "Sr."),
        ("李明", "李明", "李明"),
        (",", ",", ","),
        ("", "", ""),
    ],
)
def test_a_name_is_made_fit_for_a_greeting(stored, first, whole):
    assert variables.of_person(stored, "Loja") == {"primeiro_nome": first, "nome": whole, "loja": "Loja"}


def test_a_title_does_not_make_somebody_else():
    assert not first_names_differ("Dona MARIA", "maria lopes")
    assert first_names_differ("Dr. Rui Lopes", "Dr. Ivo Lopes")


def test_the_model_is_given_the_same_names():
    step = StepDraft(0, "Oi", ai_instructions="Cumprimente {nome}")
    request = ai.Request.of(step, None, variables.of_person("SR. JOÃO VAZ", "Loja"))
    assert request.data == {"primeiro_nome": "João", "nome": "João Vaz", "loja": "Loja"}


def test_the_stored_name_stays_as_given(new_shop):
    shop = new_shop(automation(SALE, "{primeiro_nome}|{nome}"))
    shop.send(changes={"customer.name": "SRA. MARIA DAS DORES"})
    assert (shop.texts(), shop.one(Contact).name) == (["Maria|Maria das Dores"], "SRA. MARIA DAS DORES")
