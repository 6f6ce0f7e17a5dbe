"""The last stage: sightings are stored in a gallery, and searched."""
