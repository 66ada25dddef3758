"""The longest that each outside call may take in all, and the waits that follow from that."""

PROVIDER_SECONDS = 30
NUMBER_LOOKUP_SECONDS = 75
"""For a send that first asks WhatsApp whether the number exists, which alone may take a minute."""
MEDIA_SECONDS = 60
MODEL_SECONDS = 30
MAIL_SECONDS = 150

SEND_SECONDS = PROVIDER_SECONDS + NUMBER_LOOKUP_SECONDS
"""A check of the sender, and then the slowest send."""
RECORDING_SECONDS = 30
"""For storing a call's outcome, through a restart of the database."""
MAIL_LEASE_SECONDS = MAIL_SECONDS + RECORDING_SECONDS
STOP_GRACE_SECONDS = max(SEND_SECONDS, MODEL_SECONDS, MAIL_SECONDS) + RECORDING_SECONDS
"""How long a worker that was told to stop may need."""
