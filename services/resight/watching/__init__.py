"""Watchlists: entries, the alerts that new sightings raise, and the webhooks that are told of them."""
