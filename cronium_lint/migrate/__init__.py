"""`cronium migrate`: turns `on.schedule` into annotations, and back."""
