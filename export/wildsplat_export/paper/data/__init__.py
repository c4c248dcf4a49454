"""Training examples: which views of which scene, and how they are cropped and recoloured."""
