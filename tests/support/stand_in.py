"""`up` with the application replaced by stand-ins: a real granian with two processes, and a worker that idles."""

import os
import signal
import sys
import time
from pathlib import Path

HERE = Path(__file__)


def application(environ, start_response):
    start_response("200 OK", [])
    return [str(os.getpid()).encode()]


def prepare():
    if os.environ.get("STAND_IN_HANGS"):
        print("preparing", flush=True)
        while True:
            time.sleep(0.1)  # A pause would miss a signal that came just before it.
    return "Sign in as ana@example.com"


def main(command, *options):
    if command == "worker":
        signal.pause()
    elif command == "web":
        granian = [sys.executable, "-m", "granian", "--interface", "wsgi", "--workers", "2", "--blocking-threads", "1"]
        os.chdir(HERE.parent)
        os.execv(sys.executable, [*granian, *options, "stand_in:application"])
    else:
        from portal.core.errors import SetupError
        from portal.local import up

        up.PORTAL = [sys.executable, HERE]
        try:
            up.run(demo="--demo" in options, port=int(options[0]), prepare=prepare)
        except SetupError as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
