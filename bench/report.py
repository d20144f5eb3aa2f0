"""A benchmark's result as text."""

from results import Result, Spread, Standing, Verdict
from targets import UNITS


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _figure(name: str, spread: Spread) -> str:
    return f"{_number(spread.median)} ({_number(spread.min)} to {_number(spread.max)}) {UNITS[name]}"


def _standing(standing: Standing) -> str:
    if standing.skipped:
        return f"skipped: {standing.skipped}"
    if standing.failed:
        return f"failed: {standing.failed}"
    parts = [_figure(name, spread) for name, spread in standing.figures.items()]
    if standing.bursts:
        parts.append(f"burst {', '.join(map(str, standing.bursts))}")
    return "; ".join(parts)


def _verdict(verdict: Verdict) -> str:
    target = verdict.target
    bound = f"{target.bound:g} x {target.peer} in" if target.peer else f"{target.bound:g}"
    outcome = {True: "holds", False: "missed", None: "not judged"}[verdict.holds]
    ratio = "" if verdict.ratio is None else f" at {verdict.ratio:.2f} x"
    kind = "aim" if target.aim else "target"
    return f"  {kind:<12} {target.relation} {bound} {UNITS[target.figure]}: {outcome}{ratio}"


def render(result: Result) -> str:
    standings = [f"  {name:<12} {_standing(standing)}" for name, standing in result.contenders.items()]
    return "\n".join([f"{result.name}: {result.work}", *standings, *map(_verdict, result.verdicts)])
