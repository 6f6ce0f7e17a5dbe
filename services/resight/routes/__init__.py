"""Journeys across cameras: appearance says who may be the one, and travel times say who can be."""
