"""The program's files where there are no locks, under odd paths, and through crashes and kills."""

import errno
import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PROGRAM = os.environ["KRYLITH_PROGRAM"]
MPIEXEC = os.environ["KRYLITH_MPIEXEC"]
STAND_IN = os.environ["KRYLITH_STAND_IN"]
LINKED = Path(__file__).parent / "samples/linked.h5"  # Its /A and /b are those of system.h5 beside it.
ENVIRONMENT = {
    **os.environ,
    "OMP_NUM_THREADS": "1",
    # Open MPI otherwise waits two seconds after any exit status but 0.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # The stand-in is loaded before the sanitizer's library.
    "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",
}
ENOTSUPP = 524  # the kernel's own, which Cray's DVS lets out
# Ranks, and Open MPI's choice between its own MPI-IO and ROMIO.
WRITERS = [(1, "ompio"), (2, "ompio"), (3, "^ompio")]
SOLVE = "solve --device cpu --precond jacobi"


class FileSystem(unittest.TestCase):
    def setUp(self) -> None:
        self.top = Path(tempfile.mkdtemp(prefix="krylith-test-")).resolve()
        self.addCleanup(shutil.rmtree, self.top)
        self.folder = self.top / "work"
        self.folder.mkdir()

    def start(self, ranks: int, arguments: str, **settings: object) -> "subprocess.Popen[str]":
        settings = {"LD_PRELOAD": STAND_IN, "STAND_IN_FOLDER": self.folder, **settings}
        launcher = [MPIEXEC, "-n", str(ranks)] if ranks > 1 else []
        variables = [f"{name}={value}" for name, value in settings.items()]
        job = subprocess.Popen(
            [*launcher, "env", *variables, PROGRAM, *arguments.split()],
            cwd=self.folder,
            env=ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.addCleanup(job.kill)
        return job

    def run_program(self, ranks: int, arguments: str, succeeds: bool = True, /, **settings: object) -> str:
        job = self.start(ranks, arguments, **settings)
        out = job.communicate(timeout=120)[0]
        self.assertEqual(job.returncode == 0, succeeds, out)
        return out

    def temporaries(self) -> set[Path]:
        return set(self.folder.glob(".krylith-*"))

    def write_and_read(self, ranks: int, folder: str, **settings: object) -> None:
        """The solution is held against one that a single rank found in the usual way."""
        if not (self.folder / "wanted.mtx").exists():
            self.run_program(1, f"{SOLVE} --problem diffusive:5 -o wanted.mtx")
        (self.folder / folder).mkdir()
        shutil.copy(LINKED, self.folder / folder)
        self.run_program(ranks, f"generate diffusive:5 -o {folder}/system.h5", **settings)
        jobs = self.folder / folder / "jobs"
        jobs.write_text(
            "system.h5:/A --checkpoint saved --reference ../wanted.mtx --device cpu\n"
            "linked.h5 -o x.h5 --reference ../wanted.mtx --device cpu\n"
        )
        self.run_program(ranks, f"batch {folder}/jobs", **settings)
        again = f"{SOLVE} {folder}/system.h5 --checkpoint {folder}/saved --reference {folder}/x.h5"
        self.assertIn("resuming from iteration", self.run_program(ranks, again, **settings))

    def test_files_are_read_and_written_where_locks_fail(self) -> None:
        for (ranks, mpi_io), number in zip(WRITERS, [errno.ENOLCK, ENOTSUPP, errno.EOPNOTSUPP], strict=True):
            with self.subTest(ranks=ranks):
                as_on_nfs = {"OMPI_MCA_fs_ufs_lock_algorithm": 2}  # Open MPI locks for every transfer.
                self.write_and_read(
                    ranks, str(ranks), STAND_IN_LOCK_ERRNO=number, OMPI_MCA_io=mpi_io, **as_on_nfs
                )

    def test_locks_that_the_environment_insists_on_are_blamed(self) -> None:
        insisting = {"STAND_IN_LOCK_ERRNO": errno.ENOLCK, "HDF5_USE_FILE_LOCKING": "TRUE"}
        out = self.run_program(1, "generate diffusive:3 -o a.h5", False, **insisting)
        self.assertIn("set HDF5_USE_FILE_LOCKING=FALSE", out)

    def test_a_path_may_have_a_colon_or_be_long(self) -> None:
        for folder, mpi_io in [("run-12:30", "^ompio"), ("d" * 250, "ompio")]:
            with self.subTest(mpi_io=mpi_io):
                self.write_and_read(2, folder, OMPI_MCA_io=mpi_io)

    def test_every_writer_syncs_before_the_rename_and_the_folder_is_synced_after(self) -> None:
        log = self.top / "log"
        (self.folder / "jobs").write_text(
            "--problem diffusive:6 --device cpu -o x.h5 --checkpoint saved --report report.json\n"
            "--problem diffusive:6 --device cpu -o x.mtx.gz\n"
        )
        for ranks, mpi_io in WRITERS:
            with self.subTest(ranks=ranks):
                log.write_text("")
                self.run_program(ranks, "batch jobs --junit junit.xml", STAND_IN_LOG=log, OMPI_MCA_io=mpi_io)
                unsynced: set[tuple[str, str]] = set()
                writers: set[str] = set()
                renamed = 0
                for process, call, path in (line.split(" ", 2) for line in log.read_text().splitlines()):
                    if call == "sync":
                        unsynced.discard((process, path))
                    elif call == "write":
                        unsynced.add((process, path))
                        writers.add(process)
                    else:
                        self.assertEqual(
                            [file for _, file in unsynced if file in (path, str(self.folder))], []
                        )
                        unsynced.add((process, str(self.folder)))
                        renamed += 1
                self.assertEqual(renamed, 6)
                self.assertGreaterEqual(len(writers), min(ranks, 2))
                self.assertNotIn(str(self.folder), [file for _, file in unsynced])

    def test_killed_runs_leave_no_pile_and_a_live_run_keeps_its_file(self) -> None:
        no_locks = {"STAND_IN_LOCK_ERRNO": errno.ENOLCK}
        live = self.start(
            1, "generate diffusive:3 -o live.mtx", STAND_IN_SIGNAL=int(signal.SIGSTOP), **no_locks
        )
        self.assertTrue(os.WIFSTOPPED(os.waitpid(live.pid, os.WUNTRACED)[1]))
        (kept,) = self.temporaries()
        os.utime(kept, (0, 0))
        for ranks, output in [
            (1, "-o x.mtx"),
            (2, "-o x.h5"),
            (3, "--checkpoint saved"),
            (1, "--report r.json"),
        ]:
            solve = f"{SOLVE} --problem diffusive:3 {output}"
            self.run_program(ranks, solve, False, STAND_IN_SIGNAL=int(signal.SIGKILL), **no_locks)
            self.assertEqual(len(self.temporaries() - {kept}), 1)
        # This one is dead, but its parent has not yet asked.
        zombie = self.start(1, "generate diffusive:3 -o a.mtx", STAND_IN_SIGNAL=int(signal.SIGKILL))
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        self.run_program(2, "generate diffusive:3 -o a.mtx", **no_locks)
        zombie.communicate()
        self.assertEqual(self.temporaries(), {kept})
        live.send_signal(signal.SIGCONT)
        self.assertIn("wrote live.mtx", live.communicate(timeout=120)[0])
        self.assertEqual(self.temporaries(), set())

    def test_the_files_of_another_node_go_only_once_they_are_a_day_old(self) -> None:
        def make(name: str, hours: int) -> Path:
            (self.folder / name).touch()
            os.utime(self.folder / name, (time.time() - hours * 3600,) * 2)
            return self.folder / name

        # No process here has this id.
        kept = {make(".krylith-0123456789abcdef-99999999-00000001", 23), make(".krylith-notes", 1000)}
        make(".krylith-0123456789abcdef-1-00000002", 25)
        make(".krylith-0123456789abcdef", 25)  # as release 0.1 names them
        self.run_program(1, "generate diffusive:3 -o a.mtx")
        self.assertEqual(self.temporaries(), kept)


if __name__ == "__main__":
    unittest.main()
