"""Recipes that train the networks of `compact`, on what the pipeline really gives them."""
