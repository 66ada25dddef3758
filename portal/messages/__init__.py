"""Runs and their sends: tables, states and pages."""
