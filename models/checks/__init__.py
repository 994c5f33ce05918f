"""Checks that a user's model is trained as its author meant."""
