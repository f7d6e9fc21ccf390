"""A long set-up of `krylith solve`: its stages are shown, and a signal ends it with a report."""

import json
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from batch_processes import ENVIRONMENT, MPIEXEC, PROGRAM


class LongSetUp(unittest.TestCase):
    def test_a_signal_to_a_rank_that_only_waits_stops_the_factorisation(self) -> None:
        for ranks in (1, 2):
            with tempfile.TemporaryDirectory(prefix="krylith-test-") as name:
                folder = Path(name)
                rank = ["sh", "-c", 'echo $$ > pid$OMPI_COMM_WORLD_RANK$PMI_RANK; exec "$@"', "sh", PROGRAM]
                # These factors take many seconds.
                solve = "solve --problem diffusive:64 --precond lu --progress --report report.json"
                command = [MPIEXEC, "-n", str(ranks), *rank, *solve.split()]
                with subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stderr=subprocess.PIPE) as job:
                    self.addCleanup(job.terminate)
                    assert job.stderr is not None
                    shown = b""
                    while b"factorising for lu" not in shown:
                        more = os.read(job.stderr.fileno(), 4096)
                        self.assertTrue(more, shown)
                        shown += more
                    os.kill(int((folder / f"pid{ranks - 1}").read_text()), signal.SIGTERM)
                    job.communicate(timeout=60)
                self.assertIn(b"ordering for lu", shown)
                self.assertEqual(job.returncode, 1)
                report = json.loads((folder / "report.json").read_text())
                self.assertEqual(report["status"], "interrupted")
                self.assertEqual(report["choice"], "lu, whose set-up was stopped")


if __name__ == "__main__":
    unittest.main()
