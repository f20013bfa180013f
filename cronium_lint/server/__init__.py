"""Everything that runs on the dispatcher's host and needs the ledger. Only cli/ imports it."""
