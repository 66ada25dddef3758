from wtforms.validators import InputRequired

from portal.core.i18n import lazy
from portal.web.fields import Form, ParagraphField


class AnswerForm(Form):
    text = ParagraphField(lazy("Your answer"), [InputRequired()])
