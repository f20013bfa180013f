"""The ledger: the database that records every slot, pause and alert. It holds cronium's only SQL."""
