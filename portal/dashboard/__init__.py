"""The home page, and the notices of what needs attention."""
