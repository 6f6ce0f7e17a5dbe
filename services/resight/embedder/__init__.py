"""The third stage: tracklets become sightings."""
