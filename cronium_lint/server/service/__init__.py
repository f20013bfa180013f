"""The ways of running the server: the daemon and its worker process, --once, --check and `watch`."""
