"""python -m krylith plot FILE -o OUT"""

import argparse
import sys
from pathlib import Path


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m krylith")
    plot = parser.add_subparsers(dest="command", required=True).add_parser(
        "plot", help="draw a report's convergence, a matrix's pattern, or a benchmark CSV"
    )
    plot.add_argument("file", metavar="FILE", help="a JSON report, a benchmark CSV, or a matrix")
    plot.add_argument("-o", dest="out", metavar="OUT", type=Path, required=True, help=".png, .svg or .pdf")
    request = parser.parse_args(arguments)
    try:
        from . import _plot

        _plot.plot(request.file, request.out)
    except ModuleNotFoundError as error:
        print(f"krylith: plot needs matplotlib ({error}); pip install matplotlib", file=sys.stderr)
        return 3
    except (ValueError, RuntimeError, OSError) as error:
        print(f"krylith: {error}", file=sys.stderr)
        return 2 if isinstance(error, ValueError) else 3
    return 0


if __name__ == "__main__":
    sys.exit(main())
