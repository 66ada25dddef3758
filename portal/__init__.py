"""Jornadas: WhatsApp journeys for optical shops."""

from portal import released

released.install()
