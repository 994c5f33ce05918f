"""The built-in graphs: their catalogue, their downloads, and the cSBM."""
