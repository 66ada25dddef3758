"""Builds the page with the list, the thread and the customer, and answers the polls of one that is open."""

import re
from functools import partial
from typing import Any

from flask import jsonify, render_template, request, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, affiliation, may_open, organization_id
from portal.contacts.rules import Purpose
from portal.conversations import assignment, customers, lines, listing, live, reopening, saved_replies, writing
from portal.conversations.listing import List
from portal.conversations.views.forms import MessageForm
from portal.conversations.writing import Addressee, Seen
from portal.core import clock
from portal.media.rules import too_many_bytes
from portal.providers.whatsapp import MAX_MEDIA_BYTES
from portal.senders.queries import last_heard_at
from portal.shops.views.filter import filter_by_shop
from portal.visibility.limits import limited_to
from portal.web.paging import PAGE_SIZE, by_time, newest_first
from portal.web.requests import choice_argument, db, id_argument, text_argument, this_page
from portal.whatsapp_inbound import queries
from portal.whatsapp_inbound.models import Reply, Thread

VERSION_HEADER = "X-Shown-Version"
MOST_LINES = 1000
_SEEN = re.compile(r"([0-9]{1,18})-([0-9]{1,18})-([0-9]{1,18})")


def waiting_count() -> str:
    """For the menu and the tab's title. It covers all of the reader's shops, whatever a list is filtered by."""
    with limited_to(db(), actor().company_ids):
        return listing.count_in_words(listing.waiting_ids(db(), organization_id()))


def poll_answer(**more: str) -> ResponseReturnValue:
    return jsonify(affiliation=str(actor().affiliation_id), waiting=waiting_count(), **more)


def posted_seen(thread: Thread) -> Seen:
    """What the form's page showed. A script that does not say is taken to have seen everything."""
    found = _SEEN.fullmatch(request.form.get("seen", ""))
    return Seen(*map(int, found.groups())) if found else writing.latest_in(db(), thread)


def page(
    to: Addressee | None = None, form: MessageForm | None = None, usual: List = List.WAITING, **more: Any
) -> ResponseReturnValue:
    """A poll gets the page's changing parts, and only if they differ from the version that it has."""
    is_poll = request.method == "GET" and VERSION_HEADER in request.headers
    most_lines = min(id_argument("lines") or queries.CONVERSATION_LENGTH, MOST_LINES)
    # Read first, so that a change made while the page is built shows at the next poll.
    version = live.version_of_thread(db(), to.thread, most_lines) if to else ""
    filter_by_shop()
    version += live.version_of_lists(db(), actor())
    if is_poll and version == request.headers[VERSION_HEADER]:
        return poll_answer(version=version)
    shown: dict[str, Any] = (
        _list(choice_argument("list", List) or usual) | more | {"version": version, "this_page": this_page}
    )
    with limited_to(db(), actor().company_ids):  # The filter narrows the list, and never the open conversation.
        if to:
            shown |= _thread(to, most_lines)
            shown |= _composer(to, form or MessageForm(formdata=None), shown["customers"])
        if is_poll:
            return poll_answer(version=version, html=render_template("conversations/desk.html", **shown))
        return render_template("conversations/index.html", **shown)


def _list(chosen: List) -> dict[str, Any]:
    session, me = db(), actor().affiliation_id
    if chosen is List.WAITING:
        waiting = queries.unanswered(organization_id())
        # The oldest first: they have held marketing the longest, and each decision brings up another.
        in_doubt = session.scalars(waiting.where(queries.IN_DOUBT).order_by(Reply.id).limit(PAGE_SIZE)).all()
        paging: Any = newest_first(waiting.where(queries.NOT_IN_DOUBT), Reply)
        rows = listing.rows_of_replies(session, [*in_doubt, *paging.rows])
    else:
        threads = (
            listing.assigned_to(organization_id(), me)
            if chosen is List.MINE
            else listing.conversations(organization_id())
        )
        paging = by_time(threads, Thread, Thread.last_at)
        rows = listing.rows_of_threads(session, paging.rows)
    counts = {
        List.WAITING: listing.count_in_words(listing.waiting_ids(session, organization_id())),
        List.MINE: listing.count_in_words(listing.assigned_ids(session, organization_id(), me)),
    }
    kept = {name: request.args.get(name) or None for name in ("shop", "before", "past")}
    link = partial(url_for, list=None if chosen is List.WAITING else chosen.value, **kept)  # type: ignore[arg-type]
    return {
        "lists": List,
        "chosen": chosen,
        "rows": rows,
        "paging": paging,
        "counts": counts,
        "link": link,
        "now": clock.now(),
    }


def _thread(to: Addressee, most_lines: int) -> dict[str, Any]:
    session, thread = db(), to.thread
    seen = writing.latest_in(session, thread)
    found = lines.lines_of(session, thread, most_lines + 1)
    window = thread.sender.provider.window
    heard_at = last_heard_at(session, thread.sender, thread.phone_key) if window and thread.phone_key else None
    return {
        "thread": thread,
        "contact": to.contact,
        "customers": customers.customers_in(session, to),
        "today": clock.day_of(clock.now()),
        "seen": "-".join(map(str, seen)),
        "lines": found[-most_lines:],
        "more_lines": min(4 * most_lines, MOST_LINES) if MOST_LINES > most_lines < len(found) else None,
        "has_unread": any(isinstance(each.message, Reply) and not each.message.read_at for each in found),
        "doubts": queries.doubts_in_conversation(session, thread),
        "awaits_answer": queries.awaits_answer(session, thread),
        "window_ends": heard_at + window if heard_at and window else None,
        "colleagues": assignment.candidates(session, thread),
    }


def _composer(to: Addressee, form: MessageForm, shown_customers: list[customers.Customer]) -> dict[str, Any]:
    session, thread = db(), to.thread
    values = customers.values_in(session, affiliation(), thread, next(iter(shown_customers), None))
    if not may_open("conversations.write"):
        return {"mode": "none", "form": form}
    if writing.needs_template(session, thread):
        obstacle, offered = writing.obstacle_to_opening(session, to, Purpose.SERVICE), reopening.offered(thread.sender)
        template = offered.get(form.template.text or text_argument("template"))
        template = template or next((each for each in offered.values() if each.name == reopening.NAME), None)
        proposed = reopening.proposed_blanks(template, values) if template else {}
        return {
            "mode": "barred" if obstacle else "template",
            "obstacle": obstacle,
            "form": form,
            "templates": offered,
            "template": template,
            "blanks": {key: form.blanks.data.get(key, text) for key, text in proposed.items()},
            "ready_made": reopening.ready_made(thread.sender),
        }
    obstacle = writing.obstacle_to_text(session, to)
    saved = [saved_replies.filled(each, values) for each in saved_replies.saved_replies_of(session, organization_id())]
    if not form.is_submitted():
        form.text.data = next((each.text for each in saved if each.id == id_argument("saved") and not each.lacks), None)
    limits = {"data-most-bytes": MAX_MEDIA_BYTES, "data-too-large": too_many_bytes()}
    return {
        "mode": "barred" if obstacle else "text",
        "obstacle": obstacle,
        "form": form,
        "saved": saved,
        "limits": limits,
    }
