"""The LoRA fallback: bending a one-pass network, for one call, to the cameras that came with it."""
