"""Running an unchanged PyG model on the operators of `models/ops`.

Nothing is traced or compiled. While the model's `forward` runs, a few torch and PyG functions are replaced by
rules that give the same values. A rule that does not apply returns None, and the original function runs.
"""
