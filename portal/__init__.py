"""Jornadas: WhatsApp journeys for optical shops."""
