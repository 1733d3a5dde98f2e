"""Time each contender in its own capped process, and check its answer."""

import gc
import json
import math
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from benchmarks import capped
from geoquad._jit import always_compile

ROUNDS = 2  # of processes, for close contests
CAP_GIB, CAP_SECONDS = 6, 300


class Unavailable(Exception):
    """The input is not on this machine, or the contender is not safe to run on it."""


@dataclass(frozen=True)
class Trial:
    """One contender on one input, ready to run. A section's `trial(job, contender)` makes it."""

    run: Callable[[], Any]
    answer: Callable[[Any], dict[str, float]]  # figures to compare; not timed
    warm_up: Callable[[], Any] = lambda: None
    runs: int = 5  # the best counts; set by the job, and never by the contender


@dataclass(frozen=True)
class Result:
    problem: str = ""  # why there is no time
    seconds: float = math.nan
    gib: float = math.nan
    answer: dict[str, float] = field(default_factory=dict)

    def checked(self, reference: "Result", tolerance: float = 1e-6) -> "Result":
        """This result, unless it differs from `reference` in a figure that both have."""
        if self.problem or reference.problem:
            return self
        common = self.answer.keys() & reference.answer.keys()
        if not common:
            return Result("nothing to compare")
        for key in sorted(common):
            if not math.isclose(self.answer[key], reference.answer[key], rel_tol=tolerance):
                return Result(
                    f"differs: {key} {self.answer[key]:.9g}, not {reference.answer[key]:.9g}"
                )
        return self

    def __str__(self) -> str:
        return self.problem or f"{self.seconds:.3g} s"


def measure(section: str, job: str, contender: str) -> Result:
    print(f"{section}: {job}, {contender}", file=sys.stderr, flush=True)
    command = [sys.executable, "-m", "benchmarks.harness", section, job, contender]
    outcome = capped.run(command, CAP_GIB, CAP_SECONDS)
    if outcome.status != "ok":
        print(outcome.output[-500:], file=sys.stderr)
        return Result(outcome.status)
    return Result(**json.loads(outcome.output.splitlines()[-1]))


def in_turns(section: str, *entries: tuple[str, str]) -> list[Result]:
    """Each (job, contender)'s best of a few rounds, so that a slow spell falls on them alike."""
    rounds = [[measure(section, *entry) for entry in entries] for _ in range(ROUNDS)]
    return [
        next((one for one in tries if one.problem), min(tries, key=lambda one: one.seconds))
        for tries in zip(*rounds, strict=True)
    ]


def ratio(numerator: float, denominator: float) -> str:
    value = numerator / denominator
    return "-" if math.isnan(value) else f"{value:.2f}×" if value < 3 else f"{value:.1f}×"


def fastest(results: Iterable[Result]) -> float:
    return min((result.seconds for result in results if not result.problem), default=math.nan)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    print(f"### {title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n")
    print(flush=True)


def _work(section: str, job: str, contender: str) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    always_compile()  # or a small warm-up would load no kernels; `startup` times first runs
    try:
        trial = import_module(f"benchmarks.{section}").trial(job, contender)
        trial.warm_up()
    except Unavailable as reason:
        return {"problem": str(reason)}
    except ModuleNotFoundError:
        return {"problem": "not installed"}
    times: list[float] = []
    for _ in range(trial.runs):
        gc.collect()
        start = time.perf_counter()
        result = trial.run()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            answer = trial.answer(result)
        del result
    return {"seconds": min(times), "gib": gib, "answer": answer}


if __name__ == "__main__":
    # By its name, so that sections raise the same `Unavailable` as is caught.
    print(json.dumps(import_module("benchmarks.harness")._work(*sys.argv[1:])))
