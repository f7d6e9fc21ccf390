"""The library lives in someone else's process."""

import os
import signal
import subprocess
import sys
from pathlib import Path

START = """
import multiprocessing, threading
import numpy as np
from systems import assert_close, transport
import krylith

A, b, solution = transport(150)
fork = multiprocessing.get_context("fork")
"""


def run_on_two_threads(code):
    environment = {**os.environ, "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    command = [sys.executable, "-c", START + code]
    with subprocess.Popen(command, cwd=Path(__file__).parent, env=environment, start_new_session=True) as run:
        try:
            assert run.wait(timeout=100) == 0
        except subprocess.TimeoutExpired:
            os.killpg(run.pid, signal.SIGKILL)  # and the workers that hang
            raise


def test_a_forked_worker_solves_with_the_same_bits():
    run_on_two_threads("""
inherited = krylith.Solver(A, device="cpu")
x = inherited.solve(b)[0]

def work(anew):
    return (krylith.Solver(A, device="cpu") if anew else inherited).solve(b)[0]

with fork.Pool(2) as pool:
    assert all((theirs == x).all() for theirs in pool.map(work, [False, True]))
assert (work(True) == x).all()
""")


def test_a_solver_that_was_busy_at_the_fork_is_refused():
    run_on_two_threads("""
solving, forked = threading.Event(), threading.Event()
solver = krylith.Solver(A, device="cpu")
solver.set_monitor(lambda *_: solving.set() or forked.wait())
thread = threading.Thread(target=solver.solve, args=[b])
thread.start()
solving.wait()

def work():
    assert_close(krylith.Solver(A, device="cpu").solve(b)[0], solution)
    try:
        solver.solve(b)
    except ValueError as error:
        return str(error)

with fork.Pool(1) as pool:
    forked.set()
    assert "at the fork" in pool.apply(work)
""")
