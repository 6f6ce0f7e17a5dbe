"""Small state that processes share: in Redis for a cluster, and in the gallery otherwise."""
