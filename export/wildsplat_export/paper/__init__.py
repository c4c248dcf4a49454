"""The model of the WildSplat paper, and the recipe that trains it."""
