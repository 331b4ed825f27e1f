from tests.service.calls.calling import anyone_teaches, api, backup, kind, location, start  # noqa: F401
