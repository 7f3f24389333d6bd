"""How fresh recrawl keeps a site on a budget, against other crawlers' rules and the optimum.

Run `python -m benchmarks.freshness`. It prints a Markdown table and writes a plot.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.freshness_optimum import Optimum, find_prices
from benchmarks.freshness_policies import LONGEST, Adaptive, Recrawl, RoundRobin, Rule, nutch, stormcrawler
from benchmarks.freshness_world import DAYS, SCENARIOS, World, freshness, make_world

# Requests a day, as a share of the pages.
BUDGETS = (0.05, 0.1, 0.2, 0.5)
BASELINES = ("round-robin", "Nutch", "StormCrawler")
PLOT = Path(__file__).parent.parent / "docs" / "images" / "freshness.svg"
_STYLES = {
    "optimum": {"color": "#222222", "linestyle": "--"},
    "recrawl": {"color": "#0072b2", "marker": "o", "linewidth": 2.2, "zorder": 3},
    "StormCrawler": {"color": "#d55e00", "marker": "s"},
    "Nutch": {"color": "#009e73", "marker": "^"},
    "round-robin": {"color": "#888888", "marker": "x"},
}

Results = dict[tuple[str, float], dict[str, float]]


def compare(world: World, share: float) -> dict[str, float]:
    pages = world.rates.shape[1]
    budget = round(pages * share)

    def at_its_best(rule: Rule) -> float:
        return max(
            freshness(world, Adaptive(rule, pages, first_interval, stretch), budget)
            for first_interval in (1, 1 / share, LONGEST)
            for stretch in (False, True)
        )

    optimum = Optimum(world.rates, find_prices(world, share))
    return {
        "round-robin": freshness(world, RoundRobin(), budget),
        "Nutch": at_its_best(nutch),
        "StormCrawler": at_its_best(stormcrawler),
        "recrawl": freshness(world, Recrawl(pages), budget),
        "optimum": freshness(world, optimum, budget),
        "upper bound": optimum.upper_bound(share),
    }


def table(results: Results) -> str:
    names = (*BASELINES, "recrawl", "optimum", "upper bound")
    rows = [["changes", "requests a day", *names, "lead over the best baseline", "share of the optimum"]]
    rows.append(["---"] * len(rows[0]))
    for (scenario, share), fresh in results.items():
        lead = fresh["recrawl"] - max(fresh[name] for name in BASELINES)
        figures = [f"{fresh[name]:.2%}" for name in names]
        verdicts = [f"{100 * lead:+.2f} points", f"{fresh['recrawl'] / fresh['optimum']:.1%}"]
        rows.append([scenario, f"{share:.0%} of pages", *figures, *verdicts])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def plot(results: Results, pages: int, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.hashsalt": "freshness", "svg.fonttype": "none", "lines.markersize": 4})
    figure = Figure(figsize=(10, 6.2), layout="constrained")
    figure.suptitle(f"Freshness against budget: {pages:,} simulated pages, {DAYS} days")
    figure.supxlabel("requests a day, as a share of the pages", fontsize="medium")
    tops, bottoms = figure.subplots(2, len(SCENARIOS), sharex=True, sharey="row", height_ratios=(3, 2))
    for scenario, top, bottom in zip(SCENARIOS, tops, bottoms, strict=True):
        cells = [results[scenario, share] for share in BUDGETS]
        for name, style in _STYLES.items():
            top.plot(BUDGETS, [100 * cell[name] for cell in cells], label=name, **style)
            if name != "optimum":
                bottom.plot(BUDGETS, [100 * (cell[name] - cell["round-robin"]) for cell in cells], **style)
        top.set(title=scenario, xscale="log")
        bottom.set_xticks(BUDGETS, [f"{share:.0%}" for share in BUDGETS])
        for axes in (top, bottom):
            axes.minorticks_off()
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
    tops[0].set_ylabel("fresh pages, %")
    bottoms[0].set_ylabel("points above round-robin")
    tops[0].legend(frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--plot", type=Path, default=PLOT)
    arguments = parser.parse_args()
    results: Results = {}
    for scenario in SCENARIOS:
        world = make_world(scenario, arguments.pages, arguments.seed)
        for share in BUDGETS:
            print(f"{scenario}, {share:.0%} a day", file=sys.stderr)
            results[scenario, share] = compare(world, share)
    print(table(results))
    plot(results, arguments.pages, arguments.plot)


if __name__ == "__main__":
    main()
