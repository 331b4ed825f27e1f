"""The database and its keys: tables, transactions, encryption and migrations. It knows nothing of voices."""

from sayso.accounts.storage.store import Store

__all__ = ["Store"]
