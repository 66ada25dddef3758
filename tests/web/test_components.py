from flask import render_template_string

from portal.accounts.forms import ShopsForm
from portal.web.fields import choices


def test_a_subclass_of_the_checkboxes_field_is_drawn_as_checkboxes(app):
    with app.test_request_context():
        [field] = ShopsForm()
        field.choices = choices({"1": "Centro", "2": "Batel"})
        html = render_template_string('{% import "components/forms.html" as forms %}{{ forms.field(it) }}', it=field)
    assert "<legend" in html and html.count('class="form-check-input"') == 2 and "form-select" not in html
