"""The reader of workflow files: it finds their schedules and every error in them, with positions."""
