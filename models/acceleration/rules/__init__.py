"""The rules by which a call of torch or PyG becomes one of `models/ops`."""
