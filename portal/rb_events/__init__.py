"""The way in for Registro Base: the signed webhook, the stored events, and their processing."""
