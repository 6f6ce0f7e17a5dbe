"""Every service in one process, on a gallery in a folder."""
