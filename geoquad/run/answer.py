"""Run a question's plan."""

from collections.abc import Sequence

from geoquad.layer.layer import Layer
from geoquad.layer.pairing import pair
from geoquad.options import Options
from geoquad.run.batched import answer_in_batches
from geoquad.run.deliver import Answer, deliver
from geoquad.run.plans import Part, Rows, Totals


def answer(plan: Rows | Totals[Part], sources: Sequence[Layer], options: Options) -> Answer:
    if options.output and options.output.runner:
        return options.output.runner(plan, sources, options)
    if any(source.passes for source in sources):
        return answer_in_batches(plan, sources, options)
    layers = pair(sources, options)
    return deliver(
        plan.compute(layers) if isinstance(plan, Rows) else plan.whole(layers), layers, options
    )
