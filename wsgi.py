"""The WSGI entry point, for a server other than `jornadas web`: `gunicorn wsgi:app`."""

from portal.app import create_app
from portal.core import logs
from portal.core.memory import share_one_heap
from portal.core.settings import settings

logs.configure(settings().log_level)
share_one_heap()
app = create_app()
