from werkzeug.datastructures import FileStorage
from wtforms import BooleanField
from wtforms.validators import InputRequired, ValidationError

from portal.automations import variables
from portal.automations.forms.attachment_fields import UploadField
from portal.automations.forms.step import BlanksField
from portal.conversations import saved_replies
from portal.core.i18n import _, lazy
from portal.media.rules import File, as_attachment
from portal.web.fields import Form, LineField, ParagraphField
from portal.whatsapp_inbound import out_of_hours


class MessageForm(Form):
    """Free text with a file, or a template with its blanks."""

    text = ParagraphField(lazy("Your answer"))
    upload = UploadField(lazy("Photo or PDF"), render_kw={"accept": "image/jpeg,image/png,image/webp,application/pdf"})
    template = LineField(lazy("Meta template"), max_length=600)
    blanks = BlanksField()

    def file(self) -> File | None:
        """Raises RefusedError if it is no photo or PDF."""
        if isinstance(posted := self.upload.posted, FileStorage):
            return as_attachment(posted.read(), posted.filename or "", "upload")
        return None

    def validate_upload(self, field: UploadField) -> None:
        if isinstance(field.posted, str):
            raise ValidationError(_("Choose the file again."))


class SavedReplyForm(Form):
    name = LineField(lazy("Name"), [InputRequired()], max_length=60)
    text = ParagraphField(
        lazy("Text"),
        [InputRequired()],
        description=lazy("It may use %(names)s.", names=variables.listed(saved_replies.VARIABLES)),
    )


class OutOfHoursForm(Form):
    is_on = BooleanField(lazy("Answer customers who write while their shop is closed"))
    text = ParagraphField(
        lazy("Text"),
        description=lazy("It may use %(names)s.", names=variables.listed(out_of_hours.VARIABLES)),
        max_length=out_of_hours.MAX_LENGTH,
    )

    def validate_text(self, field: ParagraphField) -> None:
        if self.is_on.data and not field.text:
            raise ValidationError(_("Write the message."))
