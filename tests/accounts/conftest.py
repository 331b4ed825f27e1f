from tests.accounts.fixtures import alice, clock, digits, key_file, location, model, new_location, reopen, store, voices  # noqa: F401
