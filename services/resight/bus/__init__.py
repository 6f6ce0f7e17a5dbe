"""How events get from one stage to the next."""
