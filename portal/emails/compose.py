"""Renders a mail's text and HTML parts, in the current language."""

from jinja2 import Environment, PackageLoader, select_autoescape

from portal.core.i18n import _, language
from portal.core.text import one_line
from portal.emails.rules import Content

_templates = Environment(
    loader=PackageLoader("portal", "templates/emails"),
    autoescape=select_autoescape(),
    trim_blocks=True,
    lstrip_blocks=True,
)


def compose(template_id: str, subject: str, *paragraphs: str, button: tuple[str, str] | None = None) -> Content:
    """Renders a message from plain texts.

    Every argument is plain text. Line breaks are dropped, so that a name cannot pose as a paragraph or a header.
    """
    subject = one_line(str(subject))
    values = {
        "subject": subject,
        "paragraphs": [one_line(str(paragraph)) for paragraph in paragraphs],
        "button": button,
        "footer": _("This is an automatic message from Jornadas."),
        "language": language.get().replace("_", "-"),
    }
    text, html = (_templates.get_template(name).render(values) for name in ("mail.txt", "mail.html"))
    return Content(template_id, subject, text, html)
