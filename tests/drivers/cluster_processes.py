"""`krylith solve` as real processes: kills, signals, a dead rank, a full disk and a memory cap.

KRYLITH_TEST_DEVICE=gpu runs them on a GPU.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from batch_processes import ENVIRONMENT, MPIEXEC, PROGRAM

DEVICE = os.environ.get("KRYLITH_TEST_DEVICE", "cpu")
# Each iteration gains a little, and most of the time goes to saving.
SLOW = "--problem bratu:40 --precond none --restart 1 --max-iters 100000000"
SLOW += " --checkpoint saved --checkpoint-every 0"


class Solve(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="krylith-test-"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.saved = self.folder / "saved"

    def start(self, ranks: int, options: str, before: str = ":") -> "subprocess.Popen[str]":
        """Each rank leaves its process id in a file, and runs `before` first."""
        (self.folder / "pids").write_text("")
        rank = ["sh", "-c", f'echo $$ >> pids; {before}; exec "$@"', "sh", PROGRAM]
        solve = [
            "solve",
            "--device",
            DEVICE,
            "--gather-ranks",
            "off",
            "--report",
            "report.json",
            *options.split(),
        ]
        job = subprocess.Popen(
            [MPIEXEC, "-n", str(ranks), *rank, *solve],
            cwd=self.folder,
            env={**ENVIRONMENT, "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.addCleanup(job.terminate)
        return job

    def finish(self, job: "subprocess.Popen[str]", status: int | None) -> str:
        out = job.communicate(timeout=120)[0]
        self.assertTrue(job.returncode == status if status is not None else job.returncode != 0, out)
        return out

    def wait_for_a_new_checkpoint(self, job: "subprocess.Popen[str]") -> None:
        def stamp() -> int:
            return self.saved.stat().st_mtime_ns if self.saved.exists() else 0

        before = stamp()
        while stamp() == before:
            if job.poll() is not None:
                self.fail(job.communicate()[0])
            time.sleep(0.002)

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self.folder / "pids").read_text().split()]

    def report(self, key: str) -> object:
        return json.loads((self.folder / "report.json").read_text())[key]

    def test_a_rank_killed_at_twenty_moments_ends_the_job_and_it_resumes(self) -> None:
        chance = random.Random(1)
        reached = -1
        for kill in range(20):
            job = self.start(1 + kill % 3, SLOW)
            self.wait_for_a_new_checkpoint(job)
            time.sleep(chance.uniform(0, 0.03))
            os.kill(chance.choice(self.pids()), signal.SIGKILL)
            out = self.finish(job, None)
            resumed = int(out.split("resuming from iteration ")[1].split(",")[0]) if kill > 0 else 0
            self.assertGreater(resumed, reached)
            reached = resumed
        self.finish(self.start(2, "--problem bratu:40 --checkpoint saved --validate"), 0)
        self.assertEqual(self.report("status"), "converged")
        self.assertNotIn(self.report("resumed_from_iteration"), range(reached + 1))

    def test_a_signal_saves_the_very_iterate_that_it_stopped_at(self) -> None:
        for number in (signal.SIGUSR1, signal.SIGTERM):
            job = self.start(2, SLOW + ".05")
            self.wait_for_a_new_checkpoint(job)
            os.kill(self.pids()[1], number)
            self.finish(job, 1)
            self.assertEqual(self.report("status"), "interrupted")
            stopped_at = self.report("iterations"), self.report("relative_residual")
            self.finish(self.start(2, SLOW + " --max-iters 0"), 1)
            self.assertEqual(
                (self.report("resumed_from_iteration"), self.report("relative_residual")), stopped_at
            )

    def test_a_signal_while_reading_waits_for_a_checkpoint(self) -> None:
        def is_caught() -> bool:
            masks = [Path(f"/proc/{pid}/status").read_text().split("SigCgt:")[1] for pid in self.pids()]
            # MPICH catches SIGUSR1 from its start, so that alone does not show that the solve's trap is set.
            both = 1 << (signal.SIGUSR1 - 1) | 1 << (signal.SIGTERM - 1)
            return any(int(mask.split()[0], 16) & both == both for mask in masks)

        job = self.start(1, "--problem bratu:100 --precond none --checkpoint s")
        while job.poll() is None and not is_caught():
            time.sleep(0.001)
        os.kill(self.pids()[0], signal.SIGUSR1)
        self.finish(job, 1)
        self.assertEqual(self.report("status"), "interrupted")
        # In a batch, on other ranks, and under a name of one letter, which MPI-IO has trouble with.
        (self.folder / "jobs").write_text("--problem bratu:100 --checkpoint s")
        batch = [MPIEXEC, "-n", "2", PROGRAM, "batch", "jobs"]
        out = subprocess.check_output(batch, cwd=self.folder, env=ENVIRONMENT, text=True, timeout=120)
        self.assertIn(f"resumed from iteration {self.report('iterations')}", out)

    def test_a_signal_while_writing_does_not_cost_the_answer(self) -> None:
        os.mkfifo(self.folder / "x.mtx")
        job = self.start(1, "--problem diffusive:25 -o x.mtx")  # more than a pipe holds
        with open(self.folder / "x.mtx") as pipe:
            os.kill(self.pids()[0], signal.SIGTERM)
            values = [line for line in pipe if not line.startswith("%")][1:]
        self.finish(job, 0)
        self.assertEqual(len(values), 25**3)

    def test_a_disk_that_fills_ends_the_job_and_keeps_the_last_checkpoint(self) -> None:
        disk = self.folder / "disk"
        disk.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", str(disk)]
        if subprocess.run(mount, capture_output=True, check=False).returncode != 0:
            self.skipTest("a small file system cannot be mounted")
        self.addCleanup(subprocess.run, ["umount", str(disk)], check=True)
        self.saved = disk / "saved"
        job = self.start(3, SLOW + " --checkpoint disk/saved")
        self.wait_for_a_new_checkpoint(job)
        with open(disk / "ballast", "wb", buffering=0) as ballast:
            while job.poll() is None:
                try:
                    ballast.write(bytes(65536))
                except OSError:
                    time.sleep(0.001)
        self.assertIn("No space left", self.finish(job, 3))
        (disk / "ballast").unlink()
        self.assertEqual(list(disk.iterdir()), [self.saved])
        self.finish(self.start(1, "--problem bratu:40 --checkpoint disk/saved"), 0)
        self.assertNotEqual(self.report("resumed_from_iteration"), 0)

    @unittest.skipIf(DEVICE == "gpu" or "KRYLITH_SANITIZED" in os.environ, "these reserve much address space")
    def test_one_rank_under_a_memory_cap_ends_all_with_its_message(self) -> None:
        cap = '[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" != 1 ] || ulimit -d 200000'
        self.finish(self.start(2, "--problem diffusive:30", cap), 0)
        for too_large in ("diffusive:200", "diffusive:90 --precond none --restart 100"):
            self.assertIn("memory", self.finish(self.start(2, f"--problem {too_large}", cap), 3))
        self.assertIn("ranks", self.finish(self.start(2, "--problem diffusive:2000", cap), 2))

    @unittest.skipIf(DEVICE != "gpu", "needs a GPU")
    def test_auto_uses_the_cpu_if_one_ranks_gpu_cannot_run_the_build(self) -> None:
        # The driver is to ignore machine code, and not to compile PTX either.
        no_code = "export CUDA_FORCE_PTX_JIT=1 CUDA_DISABLE_PTX_JIT=1"
        for ranks in (1, 2):
            last = f'[ "$OMPI_COMM_WORLD_RANK$PMI_RANK" != {ranks - 1} ] || {no_code}'
            out = self.finish(self.start(ranks, "--problem diffusive:60 --device auto", last), 0)
            self.assertRegex(out, "the CPU was used, because .*cannot run this build")
            self.assertEqual(self.report("device"), "cpu")
            self.assertIn("CUDAARCHS", self.finish(self.start(ranks, "--problem diffusive:9", last), 3))

    def test_the_scaling_model_reads_real_reports(self) -> None:
        for ranks in (1, 3):
            self.finish(self.start(ranks, f"--problem diffusive:12 --precond none --report {ranks}.json"), 0)
        script = Path(__file__).parents[2] / "scripts/model_scaling.py"
        free = ["--latency", "0", "--bandwidth", "1e99", "--launch", "0"]

        def efficiencies(*options: str) -> list[float]:
            command = [sys.executable, str(script), "1.json", "3.json", *options]
            out = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True).stdout
            return [float(line.split()[-1].rstrip("%")) for line in out.splitlines() if line.endswith("%")]

        self.assertEqual(efficiencies(*free), [100] * 10)
        self.assertEqual(efficiencies(), sorted(efficiencies(), reverse=True))
        self.assertLess(efficiencies()[-1], 10)


if __name__ == "__main__":
    unittest.main()
