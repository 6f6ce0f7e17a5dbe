"""Who may do what, and the record of who did. Every interface reaches a gallery through a `Gate`."""
