"""The service as the target of a forked process, which starts in a fraction of the time that a new one takes."""

import os

from threadpoolctl import threadpool_limits

from sayso.service import server, settings


def serve(location, key_file, log, pipe):
    os.environ["SAYSO_KEY_FILE"] = str(key_file)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
    threadpool_limits(2)  # As outside the tests, so that the service must set its own limit.
    server.serve(settings.read(store=location, port=0), pipe.send)
