"""`krylith batch` as real processes: groups of ranks, kills and signals."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

PROGRAM = os.environ["KRYLITH_PROGRAM"]
MPIEXEC = os.environ["KRYLITH_MPIEXEC"]
DATA = Path(__file__).parents[2] / "data"
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"},
    # Open MPI otherwise waits two seconds after any exit status but 0.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Unbound ranks have to share out the cores themselves.
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}

COORDINATE = "%%MatrixMarket matrix coordinate real general\n"
ARRAY = "%%MatrixMarket matrix array real general\n"
FILES = {
    "A.mtx": COORDINATE + "3 3 7\n1 1 4\n1 2 1\n2 1 2\n2 2 5\n2 3 1\n3 2 -1\n3 3 3\n",
    "b.mtx": ARRAY + "3 1\n6\n15\n7\n",
    "x.mtx": ARRAY + "3 1\n1\n2\n3\n",
    "malformed.mtx": COORDINATE + "3 3 3\n1 1 4\n2 two 5\n3 3 1\n",
    "singular.mtx": COORDINATE + "3 3 5\n1 1 1\n1 2 1\n2 1 1\n2 2 1\n3 3 1\n",
}
# A job, with {} for its line; its statuses; its exit status.
KINDS = [
    ("A.mtx --rhs b.mtx --reference x.mtx -o x{}.mtx", "converged", 0),
    ("absent{}.mtx", "bad_input", 2),
    ("diffusive.h5 --precond ilu0 --reference diffusive_x.mtx", "converged", 0),
    ("malformed.mtx", "bad_input", 2),
    ("singular.mtx --rhs b.mtx", "stagnated|breakdown", 1),
    ("--problem reacting:2 --validate --report r{}.json", "converged", 0),
    ("A.mtx --rhs b.mtx --reference b.mtx", "mismatch", 1),
    ("--problem diffusive:3 -o x{}.h5", "converged", 0),
    ("A.mtx --rtol fast", "bad_input", 2),
    ("A.mtx --help", "bad_input", 2),
    ("--problem bratu:2 --precond none --max-iters 1", "max_iterations", 1),
    ("A.mtx -o none/x{}.mtx", "machine_failed", 3),
    ("A.mtx --rhs diffusive_x.mtx", "bad_input", 2),
]
MIXED = [KINDS[k % len(KINDS)] for k in range(200)]
# Each iteration gains a little, for minutes.
ENDLESS = "--problem bratu:150 --precond none --restart 1 --max-iters 1000000000"


def lines_run(out: str) -> list[int]:
    return [int(line) for line in re.findall(r"^\[.* s  line (\d+):", out, re.MULTILINE)]


class Batch(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="krylith-test-"))
        self.addCleanup(shutil.rmtree, self.folder)
        for name, text in FILES.items():
            (self.folder / name).write_text(text)
        for name in ("diffusive.h5", "diffusive_x.mtx"):
            shutil.copy(DATA / name, self.folder)

    def write_jobs(self, jobs: list[str]) -> None:
        lines = (job.format(line) for line, job in enumerate(jobs, 1))
        (self.folder / "jobs").write_bytes(os.fsencode("\n".join(lines)))

    def start(self, ranks: int, *options: str) -> "subprocess.Popen[str]":
        """Each rank leaves its process id in a file."""
        rank = ["sh", "-c", 'echo $$ >> "$0"; exec "$@"', f"{self.folder}/pids", PROGRAM]
        batch = ["batch", f"{self.folder}/jobs", "--junit", f"{self.folder}/junit.xml", *options]
        (self.folder / "pids").unlink(missing_ok=True)
        process = subprocess.Popen(
            [MPIEXEC, "-n", str(ranks), *rank, *batch],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=ENVIRONMENT,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.terminate)
        return process

    def ranks(self) -> list[int]:
        return sorted(map(int, (self.folder / "pids").read_text().split()))

    def read_until(self, process: "subprocess.Popen[str]", jobs: int) -> list[int]:
        assert process.stdout
        ended: list[int] = []
        while len(ended) < jobs:
            line = process.stdout.readline()
            self.assertTrue(line, "the batch ended early")
            ended += lines_run(line)
        return ended

    def finish(self, process: "subprocess.Popen[str]", status: int) -> str:
        assert process.stdout
        out = process.stdout.read()
        self.assertEqual(process.wait(), status, out)
        return out

    def cases(self) -> list[ElementTree.Element]:
        return list(ElementTree.parse(self.folder / "junit.xml").iter("testcase"))

    def check_mixed(self, out: str) -> None:
        table = re.findall(r"^ +(\d+)  (\w+) +(\d) ", out, re.MULTILINE)
        self.assertEqual([int(row[0]) for row in table], list(range(1, 201)))
        self.assertEqual(len(self.cases()), 200)
        for (job, statuses, exit_status), row, case in zip(MIXED, table, self.cases(), strict=True):
            self.assertIn(row[1], statuses.split("|"), job)
            self.assertEqual(int(row[2]), exit_status, job)
            self.assertEqual(case[0].tag, ["system-out", "failure", "error", "error"][exit_status], job)

    def test_200_mixed_jobs_as_one_group_and_as_two(self) -> None:
        self.write_jobs([job for job, _, _ in MIXED])
        for ranks_per_job in (4, 2):
            out = self.finish(self.start(4, "--ranks-per-job", str(ranks_per_job)), 3)
            self.assertEqual(sorted(lines_run(out)), list(range(1, 201)))
            self.check_mixed(out)
            report = json.loads((self.folder / "r6.json").read_text())
            self.assertEqual(report["ranks"], ranks_per_job)

    def test_resume_completes_a_killed_batch_on_other_groups(self) -> None:
        jobs = [job for job, _, _ in MIXED]
        finished: set[int] = set()
        for ranks, options, reach in ((4, ["--ranks-per-job", "2"], 70), (3, ["--resume"], 150)):
            self.write_jobs([*jobs[:reach], ENDLESS, ENDLESS])  # so that the kill cannot come too late
            process = self.start(ranks, *options)
            ended = self.read_until(process, 50)
            os.kill(self.ranks()[0], signal.SIGKILL)
            # Open MPI adds 128 to the signal, and MPICH does not.
            self.assertIn(process.wait(), (128 + signal.SIGKILL, signal.SIGKILL))
            self.assertFalse(finished.intersection(ended))
            finished.update(line for line in ended if MIXED[line - 1][2] < 2)
        self.write_jobs(jobs)
        out = self.finish(self.start(2, "--resume", "--ranks-per-job", "1"), 3)
        self.assertFalse(finished.intersection(lines_run(out)))
        self.assertTrue(any(MIXED[line - 1][2] < 2 for line in lines_run(out)))
        self.check_mixed(out)

    def test_a_long_job_holds_up_no_other_and_a_signal_to_any_rank_ends_it(self) -> None:
        # The first group has the root, and the second is idle when its rank is signalled.
        self.write_jobs([ENDLESS, *["A.mtx --report r{}.json"] * 5])
        for number, ranks, rank in ((signal.SIGUSR1, 4, -1), (signal.SIGINT, 2, 0)):
            process = self.start(ranks, "--ranks-per-job", str(ranks // 2))
            self.assertEqual(self.read_until(process, 5), [2, 3, 4, 5, 6])
            os.kill(self.ranks()[rank], number)
            self.assertIn("5 passed, 0 failed, 0 errors, 1 unfinished", self.finish(process, 1))
            self.assertEqual(self.cases()[0][0].tag, "skipped")
            threads = json.loads((self.folder / "r2.json").read_text())["threads"]
            self.assertEqual(threads, max(1, len(os.sched_getaffinity(0)) // ranks))

        self.write_jobs(["A.mtx --report r2.json", "A.mtx --rhs b.mtx", ENDLESS + " --atol 0", "A.mtx"])
        process = self.start(2, "--resume")
        self.assertEqual(self.read_until(process, 1), [2])
        os.kill(self.ranks()[-1], signal.SIGTERM)
        self.assertIn("2 unfinished; 1 from an earlier run", self.finish(process, 1))

    def test_junit_holds_any_bytes_and_memory_running_out_costs_one_job(self) -> None:
        name = os.fsdecode(b'<a>&"]]>\x01\xff\xef\xbf\xbe\xc3\xa9.mtx')
        # Two bases of 10,000 vectors take 160 kB a row.
        rows = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 160e3
        too_large = f"--problem diffusive:{int(rows ** (1 / 3)) + 2} --restart 10000 --flexible --device cpu"
        self.write_jobs([f"'{name}'", too_large, "A.mtx"])
        self.finish(self.start(1), 3)
        odd, large, small = self.cases()
        self.assertIn('<a>&"]]>\\x01\\xff\\xef\\xbf\\xbe\xe9.mtx: cannot be read', odd[0].attrib["message"])
        self.assertIn("check the list's encoding", odd[0].attrib["message"])
        self.assertIn("memory", large[0].attrib["message"])
        self.assertEqual(small[0].tag, "system-out")

    def test_groups_take_the_gpus_that_one_solve_would(self) -> None:
        devices = subprocess.check_output([PROGRAM, "devices", "--json"])
        gpus = len(json.loads(devices)["gpus"])
        if gpus == 0:
            self.assertNotIn("gpu", os.environ.get("KRYLITH_TEST_REQUIRE", ""), "there is no GPU")
            self.skipTest("there is no GPU")
        self.write_jobs(["--problem diffusive:20 --device gpu --report r{}.json"] * 2)
        self.finish(self.start(2, "--ranks-per-job", "1"), 0)
        for name in ("r1.json", "r2.json"):
            report = json.loads((self.folder / name).read_text())
            self.assertEqual((report["device"], report["ranks_share_gpu"]), ("gpu", gpus == 1))


if __name__ == "__main__":
    unittest.main(verbosity=2)
