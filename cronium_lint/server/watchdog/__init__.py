"""The watchdog, which follows runs to their end, repairs what is safe, and alerts. Start at `passes`."""
