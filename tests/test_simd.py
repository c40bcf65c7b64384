"""What a plugin's author may do with `dlbench.simd`."""

import numpy as np
import pytest

from dlbench.simd import empty, kernel, routine, zeros


@routine
def add_all(*terms):
    return terms[0] + terms[1]


@routine
def pick(members, place):
    return members[place]


@routine
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


@routine
def shout(n):
    print("n is", n)
    return n


def test_routines_take_any_arguments_and_may_call_themselves():
    @kernel
    def use(function, array):
        return add_all(pick((2, array), 0), function(5))

    assert use(factorial, np.zeros(3)) == 122


def test_python_cannot_call_a_routine():
    with pytest.raises(TypeError, match="only a kernel"):
        factorial(3)


def test_a_routine_can_print(capsys):
    @kernel
    def use(n):
        return shout(n)

    assert use(7) == 7 and capsys.readouterr().out == "n is 7\n"


@kernel
def allocate(rows, columns):
    return zeros((rows, columns), np.float32), empty(columns, np.int16)


def test_new_arrays_start_on_a_cache_line():
    matrix, line = allocate(3, 5)
    assert matrix.tolist() == [[0] * 5] * 3 and (line.shape, line.dtype) == ((5,), np.int16)
    assert matrix.ctypes.data % 64 == line.ctypes.data % 64 == 0


@pytest.mark.parametrize("shape", [(-1, 2), (-1, -1), (1 << 32, 1 << 32)])
def test_an_impossible_shape_is_refused(shape):
    with pytest.raises(ValueError, match="negative, or too large"):
        allocate(*shape)
