"""A first plan, from what a user already has."""
