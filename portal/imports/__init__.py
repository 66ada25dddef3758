"""Contacts from spreadsheets, and back."""
