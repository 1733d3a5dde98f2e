"""Run a plan with one source streaming, and deliver its rows as they come."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from geoquad._memory import usable_memory
from geoquad.errors import TooLargeError
from geoquad.layer.layer import Layer
from geoquad.layer.pairing import LayerPair
from geoquad.layer.report import Report
from geoquad.options import Options
from geoquad.results.forms import to_frame
from geoquad.results.result import Result, concat_results, detached, frame_bytes
from geoquad.run.buckets import by_blocks
from geoquad.run.deliver import Answer, Description, as_batch, describe, written
from geoquad.run.plans import Part, Plan, Rows, Totals
from geoquad.run.stream import StartAgain, Stream

PARTS_AT_ONCE = 8  # of a total, before they are combined
FIRM = 0.02  # of the memory; a result that has not yet taken so much tells little of the rest

Form = TypeVar("Form")
Made = TypeVar("Made")


def answer_in_batches(
    plan: Rows | Totals[Part], sources: Sequence[Layer], options: Options
) -> Answer:
    if options.output:  # nothing may be shown that a new start would take back
        options = replace(options, output=replace(options.output, flows=False))
    stream = Stream(sources, plan, options)
    while True:
        stream.start()
        try:
            return _Run(stream, options).deliver(plan)
        except StartAgain:
            if options.output and options.output.watch:
                options.output.watch(None)


class _Run:
    """One attempt."""

    def __init__(self, stream: Stream, options: Options) -> None:
        self.stream, self.options = stream, options
        self.own = Report()  # the question's counts and warnings
        self.description: Description = {}

    def deliver(self, plan: Rows | Totals[Part]) -> Answer:
        options, in_thread = self.options, self.stream.in_thread
        if options.output or options.arrow:
            batches = self._results(plan, lambda x, report: as_batch(x, report, in_thread))
            if not options.output:
                batches = self._fitting(batches, lambda x: x.nbytes, plan)
            return written(batches, self.description, options)
        results = self._results(plan, lambda x, report: detached(x))
        whole = concat_results(list(self._fitting(results, frame_bytes, plan)))
        frame = to_frame(whole, options.pool)
        frame.attrs = {"geoquad": self.description, **frame.attrs}
        return frame

    def _results(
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
        elif plan.pairwise and plan.lead == stream.side:
            made = self._over(plan.lead, plan, formed(plan.whole))
        else:
            total = self._total(plan)
            finish = formed(lambda x: plan.finish(x, x.distinct[plan.lead].source, total))
            if plan.lead == stream.side and not stream.first.alone:
                made = self._reported(stream.each(_with_report(finish), "writing", every=True))
            else:
                made = self._reported([_with_report(finish)(stream.pair(stream.first.distinct))])
        for each, notes, count in made:  # noqa: B007
            rows += count
            yield each
        stream.check()
        report, layers = stream.report, stream.first
        report.merge(self.own)
        sources = [layers.left.source, layers.right.source]
        report.warn([layer.name for layer in sources], self.options.question)
        self.description |= describe(sources, layers.ruler.name, report, self.options)
        self.description |= {**notes, "rows": rows}

    def _over(self, side: int, plan: Plan, task: Callable[[LayerPair], Made]) -> Iterator[Made]:
        """`task` for pairs in which a `side` comes a batch at a time, with all that it meets."""
        stream, label = self.stream, self.options.question.name
        if side == stream.side:
            return self._reported(stream.each(_with_report(task), label))
        return self._reported(by_blocks(stream, plan, _with_report(task), label))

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
        stream, total, room = self.stream, 0, usable_memory()
        rows = stream.passes.size.rows or 0
        for part in parts:
            total += size(part)
            need = total * max(rows / max(stream.faults.total("features"), 1), 1)
            if need > room and (
                total > FIRM * room or (plan.keeps_rows and plan.lead == stream.side)
            ):
                raise TooLargeError(
                    f"{stream.head.name}: the result would take about {need / 1e9:.3g} GB of "
                    f"memory, and there is {room / 1e9:.3g} GB. Write it to a file as it comes, "
                    "with -o (output= in Python)."
                )
            yield part


def _with_report(task: Callable[[LayerPair], Made]) -> Callable[[LayerPair], tuple[Made, Report]]:
    return lambda layers: (task(layers), layers.report)
