"""One training loop, and the recipes that say what it trains."""
