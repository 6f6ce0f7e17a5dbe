"""Erasure's requests, masks, retention and room on the disk: what one process and a cluster share."""
