"""Pages that read across features: the home page, a contact's timeline, the portal's health."""
