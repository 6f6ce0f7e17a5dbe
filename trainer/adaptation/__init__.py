"""Learns a site from its gallery, without labels."""
