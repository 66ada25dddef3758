from sqlalchemy.orm import Session

from portal.contacts.models import Contact
from portal.senders.models import Sender


def is_simulated(session: Session, contact: Contact) -> bool:
    """Whether the contact's own sender is a sandbox. What is typed in one never touches anybody else."""
    return contact.sender_id is not None and session.get_one(Sender, contact.sender_id).is_sandbox
