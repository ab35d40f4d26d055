"""Write the dataset, its manifest and its card."""
