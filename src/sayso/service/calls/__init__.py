"""Live calls: `routes` opens and reads them, `lines` carry their audio, and a worker's `switchboard` hears it."""
