import sys

import numpy as np
import scipy.sparse

import krylith

assert str(krylith.__file__).startswith(sys.prefix), krylith.__file__
x, info = krylith.gmres(scipy.sparse.csr_matrix([[4.0, 1.0], [2.0, 3.0]]), np.array([6.0, 8.0]))
print("Python: x =", x)
assert info == 0 and np.allclose(x, [1, 2])
