"""Turns models into bundles."""
