"""An organization's one connection to Registro Base: its scope, secrets and switches."""
