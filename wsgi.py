"""The WSGI entry point, for `jornadas web` or any other server: `gunicorn wsgi:app`."""

from portal.app import create_app
from portal.core import logs
from portal.core.settings import settings

logs.configure(settings().log_level)
app = create_app()
