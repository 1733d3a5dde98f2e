"""Who wins ground that features share."""

from contextlib import suppress

import numpy as np
import pandas as pd

from geoquad._arrays import Ints
from geoquad.errors import OptionError
from geoquad.layer.pairing import LayerPair

RULES = "first", "larger", "smaller"


def ranks(layers: LayerPair, priority: object, rules: tuple[str, ...] = RULES) -> Ints:
    """Each feature's place in the queue for ground: 0 beats all. An error lists the `rules`."""
    layer = layers.left
    if not isinstance(priority, str | int):
        raise OptionError(f"priority must be {', '.join(rules)} or one column, not {priority!r}.")
    if priority == "first":
        return np.arange(len(layer))
    if priority in RULES:
        # Rounded, so that plots of one size tie wherever they lie.
        fraction, power = np.frexp(layers.sizes(layer, np.arange(len(layer))))
        values = pd.Series(np.ldexp(fraction.round(9), power))
    else:
        try:
            values = layer.source.column(priority).reset_index(drop=True)
        except OptionError as error:
            raise OptionError(f"priority must be {', '.join(rules)} or a column. {error}") from None
        if pd.api.types.is_string_dtype(values.dropna()) and values.dtype != "category":
            numbers = None
            with suppress(ValueError):  # numbers stored as text: "10" beats "9"
                numbers = pd.to_numeric(values)
            values = values if layers.anywhere("words rank", numbers is None) else numbers
    try:
        order = values.sort_values(ascending=priority == "smaller", kind="stable").index
    except TypeError as error:
        raise OptionError(
            f"{layer.source.name}: column {priority!r} has no order: {error}."
        ) from error
    return np.argsort(order.to_numpy())
