import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from systems import assert_close, transport

import krylith

A, b, solution = transport()


def test_other_threads_run_during_a_solve_and_ctrl_c_ends_it():
    n = 100_000
    chain = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n, n), format="csr")
    solver = krylith.Solver(chain, precond="none", device="cpu", max_iters=10**9)  # It would take hours.
    rhs, solving = np.ones(n), threading.Event()

    def press_ctrl_c():
        solving.wait()
        time.sleep(0.2)  # NumPy too gives up the GIL, briefly, on the way in.
        signal.raise_signal(signal.SIGINT)

    thread = threading.Thread(target=press_ctrl_c)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # The thread can run only if the solve gives up the GIL.
    try:
        thread.start()
        with pytest.raises(KeyboardInterrupt) as caught:
            solving.set()
            solver.solve(rhs)
    finally:
        sys.setswitchinterval(interval)
        thread.join()
        signal.signal(signal.SIGINT, handler)
    assert caught.traceback[-1].path.parent.name == "krylith"
    solver.set_matrix(A)
    assert_close(solver.solve(b, rtol=1e-10)[0], solution)


def test_threads_may_share_a_solver():
    solver = krylith.Solver(A, rtol=1e-10)

    def work(scale):
        solver.update_values(A)
        return solver.solve(scale * b)[0] / scale

    with ThreadPoolExecutor(4) as pool:
        for x in pool.map(work, range(1, 100)):
            assert_close(x, solution)


def test_a_callback_cannot_enter_its_own_solver():
    solver = krylith.Solver(A)
    solver.set_monitor(lambda *_: solver.update_values(A))
    with pytest.raises(ValueError, match="its own"):
        solver.solve(b)
