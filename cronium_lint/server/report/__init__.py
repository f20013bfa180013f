"""What status, why and forecast say. It reads the ledger, and changes nothing."""
