"""The API, one file for each group of calls."""

from sayso.service.routes import access, collections, operations, profiles, voices

ROUTERS = [group.router for group in (voices, profiles, access, collections, operations)]
