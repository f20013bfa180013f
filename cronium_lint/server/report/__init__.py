"""The reports behind status, why and forecast. They read the ledger, and change nothing."""
