"""The kernels agree with their plain twins when compiled for other processors than this one."""

import os
import subprocess
import sys
from pathlib import Path

import llvmlite.binding
import pytest

TWINS = [
    "kernels/test_rows.py::test_products_agree_with_dense_ones",
    "kernels/test_rows.py::test_the_fast_exponential_has_five_digits_and_keeps_nan",
    "kernels/test_fixed.py::test_a_sum_is_exact_however_its_terms_are_grouped",
    "model/test_matching.py::test_the_gradient_matches_finite_differences",
    "model/test_predictive.py::test_a_labels_probabilities_agree_with_enumeration",
    "model/test_predictive.py::test_sampled_candidates_give_the_full_gradient_on_average",
]


@pytest.mark.parametrize(("processor", "needs"), [("haswell", "avx2"), ("generic", None)])
def test_kernels_are_right_without_the_widest_vectors(processor, needs, tmp_path):
    if needs and not llvmlite.binding.get_host_cpu_features().get(needs):
        pytest.skip(f"this processor has no {needs}")
    chosen = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": tmp_path}
    line = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *TWINS]
    tests = Path(__file__).parents[1]
    done = subprocess.run(line, cwd=tests, env=os.environ | chosen, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert list(tmp_path.rglob("*.nbc"))
