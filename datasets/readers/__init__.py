"""Graph formats. Each is one file here, which returns a `RawGraph`. `formats.py` says which one a source has."""
