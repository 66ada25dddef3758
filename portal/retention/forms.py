from wtforms.validators import NumberRange, Optional

from portal.core.i18n import lazy
from portal.retention.rules import MAX_MONTHS
from portal.web.fields import Form, WholeNumberField


class RetentionForm(Form):
    months = WholeNumberField(
        lazy("Months to keep them (optional)"),
        [Optional(), NumberRange(1, MAX_MONTHS)],
        description=lazy("From 1 to %(most)d. Leave it empty to keep them with no time limit.", most=MAX_MONTHS),
    )
