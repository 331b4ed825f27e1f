from tests.service.calls.calling import anyone_adapts, api, backup, kind, location, start  # noqa: F401
