"""Results as a CSV file for Brazilian Excel: semicolons, decimal commas and a byte order mark."""

import csv
import io
from collections.abc import Iterable
from decimal import Decimal

from portal.imports.formulas import guard
from portal.results.gain import Interval
from portal.results.lines import Line
from portal.results.rules import Figure

_FIGURES = {
    "entraram": Figure.ENTERED,
    "grupo_de_controle": Figure.HELD_OUT,
    "alcancadas": Figure.REACHED,
    "receberam": Figure.DELIVERED,
    "leram": Figure.READ,
    "responderam": Figure.REPLIED,
    "sairam": Figure.OPTED_OUT,
    "com_falha": Figure.FAILED,
    "mensagens": Figure.MESSAGES,
}
COLUMNS = (
    *("nome", "gatilho", "finalidade", *_FIGURES),
    *("compraram", "pedidos", "faturamento", "pedidos_apos_servico", "faturamento_apos_servico"),
    *("ganho_compradores", "ganho_compradores_min", "ganho_compradores_max"),
    *("ganho_reais", "ganho_reais_min", "ganho_reais_max"),
)
COST_COLUMNS = ("custo", "custo_simulado", "mensagens_sem_custo_conhecido")


def write(lines: Iterable[Line], with_cost: bool) -> str:
    file = io.StringIO()
    writer = csv.writer(file, delimiter=";")
    writer.writerow(COLUMNS + COST_COLUMNS * with_cost)
    writer.writerows(_cells(each) + _cost_cells(each) * with_cost for each in lines)
    return "\ufeff" + file.getvalue()


def _cells(line: Line) -> list[object]:
    """Only the name is guarded: an apostrophe would turn a negative gain into text."""
    credited, after_service, gain = line.counts.credited, line.counts.after_service, line.trial and line.trial.gain
    return [
        *(guard(line.automation.name), line.automation.trigger.label, line.purpose.label),
        *(getattr(line.counts, each) for each in _FIGURES.values()),
        *(credited.buyers, credited.orders, _number(credited.revenue)),
        *(after_service.orders, _number(after_service.revenue)),
        *_interval(gain.buyers if gain else None),
        *_interval(gain.revenue if gain else None),
    ]


def _cost_cells(line: Line) -> list[object]:
    return [_number(line.cost.amount), _number(line.cost.simulated), line.cost.unpriced + line.cost.unreported]


def _interval(interval: Interval | None) -> list[str]:
    return [_number(each) for each in interval or (None, None, None)]


def _number(value: Decimal | float | None) -> str:
    return "" if value is None else f"{value:z.2f}".replace(".", ",")
