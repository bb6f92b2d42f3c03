"""The distribution functions and intervals, against SciPy's."""

import ctypes
import math
import subprocess

import numpy as np
import pytest
from harness import ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

DEGREES = st.floats(0.5, 5000) | st.sampled_from([1, 2, 3, 4, 30])
VALUES = st.lists(st.integers(-1000, 1000), min_size=3, max_size=30, unique=True)


def structure(*names):
    return type(
        "Structure", (ctypes.Structure,), {"_fields_": [(n, ctypes.c_double) for n in names]}
    )


Interval = structure("estimate", "low", "high")
Mean = structure("value", "error", "degrees")


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    path = tmp_path_factory.mktemp("stats") / "stats.so"
    glib = subprocess.check_output(["pkg-config", "--cflags", "--libs", "glib-2.0"], text=True)
    sources = [ROOT / "src/stats" / f"{name}.c" for name in ("interval", "student", "summary")]
    command = [
        "cc",
        "-shared",
        "-fPIC",
        f"-I{ROOT}/src",
        "-o",
        path,
        *sources,
        *glib.split(),
        "-lm",
    ]
    subprocess.run(command, check=True)
    library = ctypes.CDLL(path)
    real, size, reals = ctypes.c_double, ctypes.c_size_t, np.ctypeslib.ndpointer(float)
    for name, result, arguments in [
        ("t_cdf", real, [real, real]),
        ("t_quantile", real, [real, real]),
        ("sequence_radius", real, [size, real]),
        ("middle_mean", real, [reals, reals, size]),
        ("student", Interval, [reals, size, real]),
        ("sequence", Interval, [reals, size, real]),
        ("welch", Interval, [Mean, Mean, real]),
        ("mean_of", Mean, [reals, size]),
        ("trimmed_mean_of", Mean, [reals, size]),
    ]:
        function = getattr(library, f"im_stats_{name}")
        function.restype, function.argtypes = result, arguments
    return library


@given(t=st.floats(-200, 200).map(lambda t: round(t, 4)), degrees=DEGREES)
def test_students_distribution(ours, t, degrees):
    expected = stats.t.cdf(t, degrees)
    assert ours.im_stats_t_cdf(t, degrees) == pytest.approx(expected, rel=1e-9, abs=1e-300)


@given(probability=st.floats(1e-7, 1 - 1e-7), degrees=DEGREES)
def test_students_quantiles(ours, probability, degrees):
    expected = stats.t.ppf(probability, degrees)
    assert ours.im_stats_t_quantile(probability, degrees) == pytest.approx(expected, 1e-7, 1e-9)


@given(st.lists(st.tuples(st.integers(-1000, 1000), st.integers(1, 9)), min_size=1, max_size=30))
def test_the_middle_mean_is_that_of_values_repeated_by_their_weights(ours, weighed):
    values, weights = (np.array(column, float) for column in zip(*weighed, strict=True))
    expected = stats.trim_mean(np.repeat(values, 4 * weights.astype(int)), 0.25)
    assert ours.im_stats_middle_mean(values, weights, len(values)) == pytest.approx(
        expected, abs=1e-9
    )


@given(a=VALUES, b=VALUES, alpha=st.floats(1e-4, 0.5))
def test_intervals_for_one_look(ours, a, b, alpha):
    means = [ours.im_stats_mean_of(np.array(x, float), len(x)) for x in (a, b)]
    for found, test in [
        (ours.im_stats_student(np.array(a, float), len(a), alpha), stats.ttest_1samp(a, 0)),
        (ours.im_stats_welch(*means, alpha), stats.ttest_ind(b, a, equal_var=False)),
    ]:
        assert (found.low, found.high) == pytest.approx(test.confidence_interval(1 - alpha), 1e-6)


@given(a=VALUES, b=VALUES, alpha=st.floats(1e-4, 0.5))
def test_trimmed_means_give_yuens_interval(ours, a, b, alpha):
    means = [ours.im_stats_trimmed_mean_of(np.array(x, float), len(x)) for x in (a, b)]
    found = ours.im_stats_welch(*means, alpha)
    test = stats.ttest_ind(b, a, equal_var=False, trim=1 / 8)
    assert (found.low, found.high) == pytest.approx(test.confidence_interval(1 - alpha), 1e-6)


@pytest.mark.parametrize(("count", "alpha"), [(5, 0.05), (8, 0.01), (30, 0.05)])
def test_the_sequence_ends_where_the_mixture_of_likelihood_ratios_is_one_over_alpha(
    ours, count, alpha
):
    """Ville's inequality then bounds the chance that any look misses by alpha."""
    degrees = count - 1
    t = ours.im_stats_sequence_radius(count, alpha) * math.sqrt(degrees)

    def weighted(effect):
        return stats.nct.pdf(t, degrees, effect * math.sqrt(count)) * stats.norm.pdf(effect, 0, 2)

    mixture = integrate.quad(weighted, -1, 14, points=[t / math.sqrt(count)])[0]
    assert mixture / stats.t.pdf(t, degrees) == pytest.approx(1 / alpha, rel=1e-4)


def test_a_few_equal_values_give_no_interval(ours):
    """A coarse clock gives them by chance."""
    for interval in (ours.im_stats_student, ours.im_stats_sequence):
        assert math.isnan(interval(np.full(5, 0.03), 5, 0.05).low)
        assert interval(np.full(6, 0.03), 6, 0.05).low == pytest.approx(0.03)


@given(values=VALUES.filter(lambda values: len(values) >= 8))
def test_one_wild_pair_neither_moves_nor_widens_the_sequence(ours, values):
    mild, wild = (
        ours.im_stats_sequence(np.array([*values, last], float), len(values) + 1, 0.05)
        for last in (1001, 1e9)
    )
    assert (wild.low, wild.estimate, wild.high) == (mild.low, mild.estimate, mild.high)
    assert wild.low < wild.estimate < wild.high
