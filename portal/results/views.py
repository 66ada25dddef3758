from datetime import timedelta
from functools import partial
from typing import Any

from babel.numbers import format_percent
from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, may_open, organization_id
from portal.accounts.rules import MEMBERS
from portal.automations.models import Automation
from portal.contacts.rules import Purpose
from portal.core import i18n
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.figures.service import ask
from portal.results import gain, rows, sentences, spreadsheet
from portal.results.lines import line_of, lines_of
from portal.results.queries import USUAL_DAYS
from portal.results.questions import Results
from portal.results.rules import USUAL_SPAN, WHOLE_LIFE, Counts, Figure, is_month, is_span, month_name, past_month
from portal.results.selection import Query
from portal.shops.queries import open_shops
from portal.shops.views.filter import remembered_shop, shop_names, stated_shop
from portal.web.paging import PAGE_SIZE, Page, page_of
from portal.web.period import LENGTHS, days_argument
from portal.web.requests import choice_argument, db, id_argument, text_argument

blueprint = Blueprint("results", __name__, url_prefix="/results")


@blueprint.get("")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    question = _question(remembered_shop(), None)
    figures = ask(db(), organization_id(), question)
    report = figures.answer
    return _render(
        "index",
        question,
        figures=figures,
        lines=lines_of(db(), organization_id(), report) if report else [],
        shop_rows=_side_by_side(report.by_shop) if report and question.compares_shops else [],
    )


@blueprint.get("/<id:automation_id>")
@allow(MEMBERS)
def automation(automation_id: int) -> ResponseReturnValue:
    shown = get_owned(db(), Automation, organization_id(), automation_id)
    question = _question(remembered_shop(), shown)
    figures = ask(db(), organization_id(), question)
    line = line_of(shown, figures.answer) if figures.answer else None
    return _render(
        "automation", question, shown, figures=figures, line=line, shows_cost=_may_see_cost(), fewest=gain.FEWEST_PEOPLE
    )


@blueprint.get("/export.csv")
@allow(MEMBERS)
def export() -> ResponseReturnValue:
    shown = _stated_automation()
    question = _question(stated_shop(), shown)
    if (report := ask(db(), organization_id(), question).answer) is None:
        flash(_("The figures are still being counted. Download them once they show here."), "warning")
        page = partial(url_for, ".automation", automation_id=shown.id) if shown else partial(url_for, ".index")
        return redirect(page(**_arguments(question)))
    lines = [line_of(shown, report)] if shown else lines_of(db(), organization_id(), report)
    headers = {"Content-Disposition": "attachment; filename=resultados.csv"}
    return Response(spreadsheet.write(lines, _may_see_cost()), mimetype="text/csv", headers=headers)


@blueprint.get("/messages")
@allow(MEMBERS)
def messages() -> ResponseReturnValue:
    """The messages behind a figure, or the last one of each person behind it."""
    question, shown = _stated_question()
    selection = question.selection(organization_id())
    if step_id := id_argument("step"):
        label = text_argument("choice")
        title, query = _("Chose “%(label)s”", label=label), rows.of_choice(selection, step_id, label)
    elif purpose := choice_argument("bought", Purpose):
        title, query = _("Bought afterwards"), rows.buyers(selection, purpose)
    else:
        figure = choice_argument("figure", Figure) or Figure.MESSAGES
        title, query = figure.label, rows.of_figure(selection, figure)
    page = _page(query)
    return _render(
        "messages", question, shown, title=title, sends=Page([row[0] for row in page], page.first_url, page.next_url)
    )


@blueprint.get("/orders")
@allow(MEMBERS)
def orders() -> ResponseReturnValue:
    question, shown = _stated_question()
    purpose = choice_argument("after", Purpose) or Purpose.MARKETING
    page = _page(rows.orders(question.selection(organization_id()), purpose))
    return _render("orders", question, shown, purpose=purpose, orders=page)


@blueprint.get("/<id:automation_id>/group")
@allow(MEMBERS)
def group(automation_id: int) -> ResponseReturnValue:
    shown = get_owned(db(), Automation, organization_id(), automation_id)
    question, percent = _question(stated_shop(), shown), id_argument("percent")
    chosen = {"is_held_out": bool(request.args.get("held_out")), "only_buyers": bool(request.args.get("bought"))}
    page = _page(rows.of_group(question.selection(organization_id()), percent, **chosen))
    return _render("group", question, shown, phones=page, percent=percent, **chosen)


def _question(shop: str, shown: Automation | None) -> Results:
    span = request.args.get("days", "")
    return Results(
        span=span if is_span(span) else _usual_span(shown),
        days=days_argument("within", USUAL_DAYS),
        company_id=shop or None,
        automation_id=shown.id if shown else None,
        compares_shops=shown is None and len(shop_names()) > 1,
    )


def _usual_span(shown: Automation | None) -> str:
    return WHOLE_LIFE if shown and shown.trigger.has_audience else USUAL_SPAN


def _stated_automation() -> Automation | None:
    if not request.args.get("automation"):
        return None
    return get_owned(db(), Automation, organization_id(), id_argument("automation") or abort(404))


def _stated_question() -> tuple[Results, Automation | None]:
    """For a list, which only its own address narrows, so that it holds exactly what its figure counted."""
    question = _question(stated_shop(), shown := _stated_automation())
    return question.model_copy(update={"company_id": ""}) if request.args.get("no_shop") else question, shown


def _arguments(question: Results) -> dict[str, Any]:
    return {"days": question.span, "within": question.days, "shop": question.company_id or None}


def _may_see_cost() -> bool:
    return may_open("prices.index")


def _page(query: Query) -> Page[Any]:
    if (before := id_argument("before")) is not None:
        query = query.where(query.selected_columns.position < before)
    return page_of(db().execute(query.limit(PAGE_SIZE + 1)).all(), before, "position")


def _render(template: str, question: Results, shown: Automation | None = None, **values: Any) -> str:
    def link(endpoint: str, **more: Any) -> str:
        """An address with this page's period, days and shop."""
        return url_for(f"results.{endpoint}", **(_arguments(question) | more))

    return render_template(
        f"results/{template}.html",
        question=question,
        automation=shown,
        link=link,
        spans=_spans(question.span),
        usual_span=_usual_span(shown),
        after_days=timedelta(days=question.days),
        percent_of=partial(format_percent, format="0.0%", locale=i18n.language.get()),
        Figure=Figure,
        sentences=sentences,
        **values,
    )


def _spans(chosen: str) -> dict[str, str]:
    """The periods on offer, with their names: recent days, the whole life, the past month and any that was asked."""
    lengths = sorted((LENGTHS | {int(USUAL_SPAN): _("Last 30 days")}).items())
    months = {each: month_name(each).capitalize() for each in (past_month(), chosen) if is_month(each)}
    return {str(days): label for days, label in lengths} | {WHOLE_LIFE: _("Since the beginning")} | months


def _side_by_side(found: dict[str, Counts]) -> list[tuple[str, Counts]]:
    """Every open shop, and any other that has results, with the greatest revenue first."""
    shops = {shop.company_id: Counts() for shop in open_shops(db(), actor())} | found
    return sorted(
        shops.items(),
        key=lambda row: (not row[0], -row[1].credited.revenue, -row[1].after_service.revenue, -row[1].reached),
    )
