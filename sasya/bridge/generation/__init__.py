"""Image-to-image variants from a diffusion model."""
