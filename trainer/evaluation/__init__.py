"""How well a model finds the same identity again."""
