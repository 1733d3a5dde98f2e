"""Run a plan with one source streaming, and deliver its rows as they come."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from geoquad._memory import check_fit, usable_memory
from geoquad.layer.layer import Layer
from geoquad.layer.pairing import LayerPair
from geoquad.layer.report import Report
from geoquad.options import Options
from geoquad.results.result import Result, concat_results, detached, frame_bytes
from geoquad.run.buckets import by_blocks
from geoquad.run.deliver import Answer, Description, as_batch, as_frame, concluded, written
from geoquad.run.plans import Part, Plan, Rows, Totals
from geoquad.run.stream import StartAgain, Stream

PARTS_AT_ONCE = 8  # of a total, before they are combined
FIRM = 0.02  # of the memory; a result that has not yet taken so much tells little of the rest
TO_A_FILE = "Write it to a file as it comes, with -o (output= in Python)."

Form = TypeVar("Form")
Made = TypeVar("Made")


def answer_in_batches(
    plan: Rows | Totals[Part], sources: Sequence[Layer], options: Options
) -> Answer:
    if options.output:  # nothing may be shown that a new start would take back
        options = replace(options, output=replace(options.output, flows=False))
    stream = Stream(sources, plan, options)
    return until_settled(stream, by_blocks, lambda run: run.deliver(plan))


class Regroup(Protocol):
    """`task` for all the features of a side, some at a time, and each with all that it meets."""

    def __call__(
        self, stream: Stream, side: int, plan: Plan, task: Callable[[LayerPair], Made], label: str
    ) -> Iterator[Made]: ...


def until_settled(stream: Stream, regroup: Regroup, attempt: Callable[["Run"], Made]) -> Made:
    while True:
        stream.start()
        try:
            return attempt(Run(stream, regroup))
        except StartAgain:
            if (output := stream.options.output) and output.watch:
                output.watch(None)


class Run:
    """One attempt. `regroup` is for where a batch beside the held layer lacks some partners."""

    def __init__(self, stream: Stream, regroup: Regroup) -> None:
        self.stream, self.regroup, self.options = stream, regroup, stream.options
        self.own = Report()  # the question's counts and warnings
        self.description: Description = {}

    def deliver(self, plan: Rows | Totals[Part]) -> Answer:
        options, in_thread = self.options, self.stream.in_thread
        if options.output or options.arrow:
            batches = self.results(plan, lambda x, report: as_batch(x, report, in_thread))
            if not options.output:
                batches = self._fitting(batches, lambda x: x.nbytes, plan)
            return written(batches, self.description, options)
        results = self.results(plan, lambda x, report: detached(x))
        whole = concat_results(list(self._fitting(results, frame_bytes, plan)))
        return as_frame(whole, self.description, options)

    def results(
        self, plan: Rows | Totals[Part], form: Callable[[Result, Report], Form]
    ) -> Iterator[Form]:
        """The rows in a `form`, which they get in the threads. At the end all is said."""
        stream, notes, rows = self.stream, dict[str, object](), 0

        def formed(
            compute: Callable[[LayerPair], Result],
        ) -> Callable[[LayerPair], tuple[Form, dict[str, object], int]]:
            def task(layers: LayerPair) -> tuple[Form, dict[str, object], int]:
                result = compute(layers)
                return form(result, layers.report), result.notes, len(result)

            return task

        made: Iterator[tuple[Form, Description, int]]
        if isinstance(plan, Rows):
            steps = plan.in_turn or [plan]
            made = (x for step in steps for x in self._over(step.lead, step, formed(step.compute)))
        else:
            total = self._total(plan)
            finish = formed(lambda x: plan.finish(x, x.distinct[plan.lead].source, total))
            if plan.lead in stream.sides and not stream.first.alone:
                done = stream.each(_with_report(finish), "writing", plan.lead, every=True)
                made = self._reported(done)
            else:
                made = self._reported([_with_report(finish)(stream.pair(stream.first.distinct))])
        for each, notes, count in made:  # noqa: B007
            rows += count
            yield each
        stream.check()
        report = stream.report
        report.merge(self.own)
        self.description |= concluded(stream.first, report, self.options, notes, rows)

    def _over(self, side: int, plan: Plan, task: Callable[[LayerPair], Made]) -> Iterator[Made]:
        """`task` for pairs in which a `side` comes a batch at a time, with all that it meets."""
        stream, label = self.stream, self.options.question.name
        if stream.serves(side, plan):
            return self._reported(stream.each(_with_report(task), label, stream.side))
        return self._reported(self.regroup(stream, side, plan, _with_report(task), label))

    def _reported(self, done: Iterable[tuple[Made, Report]]) -> Iterator[Made]:
        for made, report in done:
            self.own.merge(report)
            yield made

    def _total(self, plan: Totals[Part]) -> Part:
        parts: list[Part] = []
        for part in self._over(0 if self.stream.first.alone else 1 - plan.lead, plan, plan.compute):
            parts.append(part)
            if len(parts) == PARTS_AT_ONCE and plan.shrinks:
                parts = [plan.combine(parts)]
        return plan.combine(parts)

    def _fitting(
        self, parts: Iterable[Form], size: Callable[[Form], int], plan: Plan
    ) -> Iterator[Form]:
        """Refuse as soon as the rows so far show that all of them will not fit in memory."""
        stream, total, memory = self.stream, 0, usable_memory()
        rows, is_even = stream.passes.size.rows or 0, plan.keeps_rows and plan.lead == stream.side
        for part in parts:
            total += size(part)
            if is_even or total > FIRM * memory:
                times = max(rows / max(stream.faults[stream.side].total("features"), 1), 1)
                check_fit(f"{stream.head.name}: the result", total * times, TO_A_FILE)
            yield part


def _with_report(task: Callable[[LayerPair], Made]) -> Callable[[LayerPair], tuple[Made, Report]]:
    return lambda layers: (task(layers), layers.report)
