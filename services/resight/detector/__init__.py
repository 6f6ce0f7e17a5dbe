"""The second stage: chunks of frames become tracklets."""
