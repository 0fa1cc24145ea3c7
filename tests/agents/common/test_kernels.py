"""numba's disk cache, whose private parts rlnotes uses."""

from rlnotes_agents.common.compiled.kernels import kernel


def test_a_closure_that_pickles_differently_each_time_is_still_found_on_disk():
    def compiled_with(unused):
        def double(number):
            return 2 * number + 0 * unused

        return kernel(double)

    assert compiled_with(1)(3) == (again := compiled_with(2))(3) == 6
    assert again.stats.cache_hits
