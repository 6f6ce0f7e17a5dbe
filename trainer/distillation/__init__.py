"""Trains a light detector on a site's footage, from what a heavy one finds there."""
