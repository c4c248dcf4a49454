"""A Gaussian head that decodes a sparse voxel grid. docs/voxel-decoder.md describes it."""
