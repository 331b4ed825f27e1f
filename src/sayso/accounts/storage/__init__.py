"""The database and its keys: tables, transactions, encryption and migrations. It knows nothing of voices."""
