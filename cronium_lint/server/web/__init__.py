"""The status page, /metrics and /healthz, which --listen serves."""
