"""Run a question's plan."""

from collections.abc import Sequence

from geoquad.layer.layer import Layer
from geoquad.layer.pairing import pair
from geoquad.options import Options
from geoquad.run.deliver import Answer, deliver
from geoquad.run.plans import Part, Rows, Totals


def answer(plan: Rows | Totals[Part], sources: Sequence[Layer], options: Options) -> Answer:
    layers = pair(sources, options)
    if isinstance(plan, Rows):
        return deliver(plan.compute(layers), layers, options)
    result = plan.finish(layers, sources[plan.lead], plan.compute(layers))
    return deliver(result, layers, options)
