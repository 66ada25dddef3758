"""The two pages that every feature needs: a plain form, and a confirmation."""

from flask import flash, redirect, render_template, request
from werkzeug import Response

from portal.web.fields import Form


def form_page(form: Form, title: str, *, lead: str = "", submit: str = "", back: str = "") -> str:
    return render_template("form.html", form=form, title=title, lead=lead, submit=submit, back=back)


def confirmation_page(
    question: str,
    *consequences: str,
    action: str,
    back: str,
    form: Form | None = None,
    state: str = "yes",
    tone: str = "danger",
    version: str = "",
) -> str:
    """Explains on GET what the POST will do. `state` comes back with the answer, for `confirmed` to compare."""
    page = {"question": question, "consequences": consequences, "action": action, "back": back}
    form = form or Form(formdata=None)
    form.version = version
    return render_template("confirm.html", **page, form=form, state=state, tone=tone)


def confirmed(state: str = "yes") -> bool:
    """Whether this request answers a confirmation page that was shown for this same state of things."""
    return request.method == "POST" and request.form.get("confirmed") == state


def done(message: str, url: str) -> Response:
    flash(message, "success")
    return redirect(url)
