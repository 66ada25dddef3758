"""Campaigns: automations whose entrants come from an audience, a few at a time."""
