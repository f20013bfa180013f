"""How a run that cronium dispatches differs from one that `on.schedule` starts."""
