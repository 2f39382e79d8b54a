"""Formats the benchmark's results as Markdown.  python bench/table.py RESULTS.json"""

import json
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PEER_TITLES = {"cudnn": "cuDNN, convolutions only", "compile": "torch.compile", "eager": "PyTorch eager"}


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    lines = [rows[0], ["---"] + ["--:"] * (len(rows[0]) - 1), *rows[1:]]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def median(network: Json, column: str) -> float | None:
    value: float | None = network["columns"].get(column, {}).get("median_ms")
    return value


def time_cell(result: Json) -> str:
    if "median_ms" not in result:
        return "failed" if "error" in result else ""
    return f"{result['median_ms']:.3f}" + (f" ({result['p99_ms']:.3f})" if "p99_ms" in result else "")


def error_cell(result: Json) -> str:
    if "psnr_db" not in result:
        return "failed" if "check_error" in result else ""
    return f"{result['psnr_db']:.1f} dB, {result['largest_error']:.2%}"


def speed_up(network: Json, column: str, baseline: str) -> float | None:
    ours, theirs = median(network, column), median(network, baseline)
    return theirs / ours if ours and theirs else None


def times(report: Json) -> str:
    columns = report["columns"]
    rows = [["Network", "Input", "GFLOP", "Floor", *(PEER_TITLES.get(column, f"`{column}`") for column in columns)]]
    for network in report["networks"]:
        flops = network["flops"]
        figures = [f"{flops / 1e9:.0f}", f"{flops / report['peak_teraflops'] / 1e9:.3f}"]
        cells = [time_cell(network["columns"].get(column, {})) for column in columns]
        rows.append([network["name"], f"{network['width']}x{network['height']}", *figures, *cells])
    return markdown_table(rows)


def speed_ups(report: Json, ours: Sequence[str], baseline: str) -> str:
    ratios = [[speed_up(network, column, baseline) for column in ours] for network in report["networks"]]
    means = [statistics.geometric_mean(column) if all(column) else None for column in zip(*ratios, strict=True)]
    names = [network["name"] for network in report["networks"]] + ["geometric mean"]
    rows = [
        [name, *(f"{ratio:.2f}x" if ratio else "" for ratio in row)]
        for name, row in zip(names, [*ratios, means], strict=True)
    ]
    return markdown_table([["Network", *(f"`{column}`" for column in ours)], *rows])


def errors(report: Json, ours: Sequence[str]) -> str:
    rows = [
        [network["name"], *(error_cell(network["columns"].get(column, {})) for column in ours)]
        for network in report["networks"]
    ]
    return markdown_table([["Network", *(f"`{column}`" for column in ours)], *rows])


def format_report(report: Json) -> str:
    ours = [column for column in report["columns"] if column not in PEER_TITLES]
    setting = ", ".join(f"{key}: {value}" for key, value in report["setting"].items())
    parts = [
        f"Milliseconds: the median, and in brackets the 99th percentile. The floor is the arithmetic at "
        f"{report['peak_teraflops']:g} TFLOP/s.\n({setting})\n",
        times(report),
    ]
    for baseline in ("cudnn", "compile"):
        if ours and baseline in report["columns"]:
            parts += [f"Speed-up over {PEER_TITLES[baseline]}:\n", speed_ups(report, ours, baseline)]
    if ours and report["checked"]:
        parts += ["Against fp32: PSNR, and the largest error as a share of the peak.\n", errors(report, ours)]
    return "\n".join(parts)


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    print(format_report(json.loads(Path(sys.argv[1]).read_text())), end="")
