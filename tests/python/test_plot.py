import json
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import io, sparse
from systems import ROOT

from krylith.__main__ import main

_plot = pytest.importorskip("krylith._plot", reason="there is no matplotlib")
MATRIX = ROOT / "data/reacting.mtx"
FORMAT_1 = ROOT / "tests/drivers/samples/format_1.report.json"


def program(*arguments):
    path = os.environ.get("KRYLITH_PROGRAM", ROOT / "build/bin/krylith")
    subprocess.run([path, *arguments, "--device", "cpu"], check=True, capture_output=True)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("plot") / "report.json"
    program("solve", MATRIX, "--precond", "jacobi", "--report", path)
    return path


def test_draws_a_reports_history(report):
    line = _plot.draw(str(report)).axes[0].lines[0]
    assert list(line.get_ydata()) == json.loads(report.read_text())["history"]
    assert "gmres with jacobi" in _plot.draw(str(report)).axes[0].get_title()


def test_draws_a_report_of_format_1():
    line = _plot.draw(str(FORMAT_1)).axes[0].lines[0]
    assert list(line.get_ydata()) == json.loads(FORMAT_1.read_text())["history"]


def test_draws_a_report_with_odd_text_and_numbers(report, tmp_path):
    odd = json.loads(report.read_text()) | {"matrix": "$\\bad{$.mtx", "columns": [{"history": [1, None, 0]}]}
    (tmp_path / "odd").write_text(json.dumps(odd), encoding="utf-8-sig")
    assert main(["plot", str(tmp_path / "odd"), "-o", str(tmp_path / "odd.SVG")]) == 0
    assert "$\\bad{$.mtx" in (tmp_path / "odd.SVG").read_text()


def test_draws_a_small_matrix_entry_by_entry(tmp_path):
    A = np.array([[1, 0, -20], [0, 3, 0], [0, 4, 5.0]])
    io.mmwrite(tmp_path / "A.mtx", sparse.coo_matrix(A))
    assert (_plot.draw(str(tmp_path / "A.mtx")).axes[0].images[0].get_array().filled(0) == abs(A)).all()


def test_draws_triplets_in_a_csv_file(tmp_path):
    (tmp_path / "A.csv").write_text("row,col,value\n0,0,2\n1,1,-3\n")
    assert _plot.draw(str(tmp_path / "A.csv")).axes[0].images[0].get_array().filled(0).tolist() == [
        [2, 0],
        [0, 3],
    ]


def test_bins_a_large_matrix():
    expected = abs(io.mmread(MATRIX).toarray()).reshape(256, 2, 256, 2).max(axis=(1, 3))
    assert (_plot.draw(str(MATRIX)).axes[0].images[0].get_array().filled(0) == expected).all()


def test_draws_benchmarks_as_bars_or_as_a_sweep(tmp_path):
    table = tmp_path / "bench.csv"
    program("bench", "solve", "--problem", "diffusive", "--sizes", "4,6", "--repeats", "1", "--csv", table)
    header, *rows = table.read_text().splitlines()
    times = [float(row.split(",")[4]) for row in rows]
    line = _plot.draw(str(table)).axes[0].lines[0]
    assert (list(line.get_xdata()), list(line.get_ydata())) == ([4, 6], times)
    table.write_bytes(f"\ufeff{header}\r\n\r\n{rows[0]}\r\n".encode())
    assert sum(bar.get_width() for bar in _plot.draw(str(table)).axes[-1].patches) == pytest.approx(
        times[0], rel=1e-4
    )


@pytest.mark.parametrize(("rows", "ceilings"), [("", []), ("dot,bratu:9,cpu,1,1,15,0.75,\n", [20])])
def test_the_copy_bandwidth_is_never_taken_from_the_dense_product(tmp_path, rows, ceilings):
    table = tmp_path / "bench.csv"
    header = "name,problem,device,ranks,ms,gb_per_s,share_of_ceiling,solve_ms"
    table.write_text(f"{header}\ndense,,cpu,1,1,0.4,1.0000,\n{rows}")
    assert [line.get_xdata()[0] for line in _plot.draw(str(table)).axes[0].lines] == ceilings


def test_runs_as_a_module(tmp_path):
    out = tmp_path / "A.png"
    subprocess.run(
        [sys.executable, "-m", "krylith", "plot", ROOT / "data/diffusive.h5", "-o", out], check=True
    )
    assert out.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent.mtx", None, "absent.mtx"),
        ("cut.json", '{"krylith_format": 1, "hist', "cut.json"),
        ("inspect.json", '{"krylith_format": 1}', "has no 'history'"),
        ("future.json", '{"krylith_format": 2}', "krylith_format is 2"),
        ("other.csv", "a,surname\n1,2\n", "has no 'name'"),
    ],
)
def test_bad_input_is_named_and_destroys_nothing(tmp_path, capsys, name, text, message):
    out = tmp_path / "out.png"
    out.write_text("older")
    if text:
        (tmp_path / name).write_text(text)
    assert main(["plot", str(tmp_path / name), "-o", str(out)]) == 2
    assert message in capsys.readouterr().err and out.read_text() == "older"


def test_bad_output_is_named(report, tmp_path, capsys):
    assert main(["plot", str(report), "-o", str(report)]) == 2
    assert main(["plot", str(report), "-o", str(tmp_path / "absent/out.png")]) == 3
    assert "absent/out.png" in capsys.readouterr().err
