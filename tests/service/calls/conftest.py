from tests.service.calls.calling import anyone_adapts, backup, kind, location, model  # noqa: F401
