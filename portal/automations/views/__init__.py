"""The pages of automations: `listing` and `editor`."""
