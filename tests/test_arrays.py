from threadpoolctl import threadpool_info, threadpool_limits

from tests.samples import SAME, TAKES


def blas_threads():
    return max(each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"])


def test_a_verification_keeps_blas_to_one_thread_and_gives_the_setting_back(bundled):
    seen, voiceprint = [], bundled.enrol(TAKES)

    def watch(_):
        bundled.who_speaks(SAME)  # An inner call that ends must not lift the limit.
        seen.append(blas_threads())
        return True

    with threadpool_limits(2):
        bundled.with_check("watch", watch).verify(voiceprint, SAME)
        assert (seen, blas_threads()) == ([1], 2)
