"""Networks. Each takes pictures as bundles do: B×H×W×3 RGB in 0–255."""
