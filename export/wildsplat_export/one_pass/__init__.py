"""One network for Depth Anything 3, VGGT and AnySplat. docs/one-pass.md describes it."""
