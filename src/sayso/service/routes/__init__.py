"""The API, one file for each group of calls."""

from sayso.service.routes import access, collections, history, operations, profiles, sessions, voices

ROUTERS = [group.router for group in (voices, profiles, access, sessions, collections, history, operations)]
