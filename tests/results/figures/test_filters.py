import numpy as np

from nodebench.results.figures.learning_curves import aligned


def test_a_high_pass_filter_is_drawn_upright_whatever_each_runs_sign():
    upright = np.array([1.0, -3.0, 2.0])
    np.testing.assert_array_equal(aligned(np.array([-upright, upright, -upright])), [upright] * 3)


def test_mirror_image_weights_do_not_cancel():
    gamma = np.array([1, -0.5, 0.25])
    np.testing.assert_allclose(aligned(np.array([-gamma, gamma, -gamma])).mean(axis=0), gamma)
