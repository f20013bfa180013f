"""The server's records: jobs, slots, health, pauses, alerts and troubles. No I/O."""
