"""The first stage: recordings become chunks of compressed frames, without being decoded."""
