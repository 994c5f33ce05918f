from nodebench.models.ops import loops


def test_a_loop_compiles_where_numba_has_nowhere_to_keep_it():
    scope = {}
    exec("def twice(x): return 2 * x", scope)  # without a file, numba finds no folder for its cache
    assert loops.compiled(scope["twice"])(4) == 8
