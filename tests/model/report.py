"""Rewrites the tables of docs/operators.md and docs/models.md from the JUnit files of test runs."""

import re
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

DOCS = Path(__file__).parents[2] / "docs"
OPERATORS_PAGE = DOCS / "operators.md"
MODELS_PAGE = DOCS / "models.md"


def records(paths, kind):
    """A test's records in a later file replace those in an earlier one."""
    by_test = {}
    for path in paths:
        for test in ElementTree.parse(path).iter("testcase"):
            if found := [each.get("value") for each in test.iter("property") if each.get("name") == kind]:
                by_test[test.get("name")] = found
    return sorted(tuple(value.split("|")) for found in by_test.values() for value in found)


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def replace_section(page, name, text):
    pattern = rf"(<!-- generated: {name} -->\n).*?(<!-- end -->)"
    page.write_text(re.sub(pattern, lambda match: f"{match[1]}{text}\n{match[2]}", page.read_text(), flags=re.S))


def write_operators(outcomes, operators):
    targets = [each for each in ("interpreter", "vulkan", "cuda") if any(row[0] == each for row in outcomes)]
    passed, refused, reasons = defaultdict(int), defaultdict(set), defaultdict(set)
    for target, operator, name, refusal in outcomes:
        passed[operator, target] += not refusal
        if refusal:
            refused[operator].add(name)
            reasons[re.sub(r"\b(u?int2|b?float\d\w*|string)\b", "TYPE", refusal)].add(name)
    rows = [[each, *(passed[each, target] for target in targets), len(refused[each])] for each in operators]
    rows.append(["All", *(sum(column) for column in list(zip(*rows, strict=True))[1:])])
    replace_section(
        OPERATORS_PAGE, "operators", table(["Operator", *(f"Passed: {x}" for x in targets), "Refused"], rows)
    )
    rows = [[reason, " ".join(f"`{name}`" for name in sorted(names))] for reason, names in sorted(reasons.items())]
    replace_section(OPERATORS_PAGE, "refusals", table(["Reason given", "Tests"], rows))


def write_models(outcomes):
    for wanted in ("fp16", "fp32"):
        results = defaultdict(list)
        for name, target, precision, psnr, error in outcomes:
            if precision == wanted and target not in ("rewritten", "cpu"):
                results[name, target].append((float(psnr), float(error)))

        def cell(found):
            psnr, error = min(psnr for psnr, _ in found), max(error for _, error in found)
            return f"{psnr:.0f} dB, {100 * error:.2g}%" if error else "exact"

        names, targets = (sorted({key[i] for key in results}) for i in range(2))
        rows = [[name, *(cell(results[name, x]) if results[name, x] else "not run" for x in targets)] for name in names]
        replace_section(MODELS_PAGE, wanted, table(["Model", *(f"`{x}`" for x in targets)], rows))


if __name__ == "__main__":
    from harness import Driver

    if node_cases := records(sys.argv[1:], "node_case"):
        write_operators(node_cases, Driver().operators())
    if agreements := records(sys.argv[1:], "agreement"):
        write_models(agreements)
