import numba
import numpy as np
import pytest

from geoquad._jit import compiler, internals


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    return numba.njit(**internals.kernel_options(allocates=False))


pytestmark = pytest.mark.skipif(not compiler.TESTED, reason="this Numba indexes in its own way")


def test_only_a_constant_index_counts_from_the_end(compiled):
    @compiled
    def fill(table, line, i):
        table[i, -1] = line[-1] + table[-2, 0] + line[i]

    table, line = np.arange(12.0).reshape(3, 4).T, np.arange(0, 50, 5, dtype=np.int8)[::2]
    fill(table, line, 1)
    assert table[1].tolist() == [1, 5, 40 + 2 + 10]
    for outside in -1, len(line):
        with pytest.raises(IndexError):
            fill(table, line, outside)
