"""The API, one file for each group of requests."""

from sayso.service.calls import panel
from sayso.service.calls import routes as calls
from sayso.service.routes import access, collections, history, operations, people, profiles, sessions, voices

ROUTERS = [
    group.router
    for group in (voices, calls, panel, profiles, people, access, sessions, collections, history, operations)
]
