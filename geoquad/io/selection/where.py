"""An SQL condition, parsed by sqlglot. What would not mean what it seems to is refused."""

import re
from typing import TYPE_CHECKING

from geoquad.errors import OptionError

if TYPE_CHECKING:
    from sqlglot import exp

EXAMPLE = (
    """Write one such as "population > 1000 AND (use = 'farm' OR name LIKE 'Saint%')", with text """
    "in single quotes, a decimal point in numbers, and a column's name in double quotes if it has "
    "a space or is a word of SQL's"
)
OPERATORS = "In SQL, write a OR b for || and |, a AND b for && and &, and 2 < n AND n < 10"
BARE_DATE = re.compile(r"\d{4}([-/])[01]\d\1[0-3]\d|\d\d?([-/])\d\d?\2\d{4}")


class Condition:
    """`tree` is the parsed form, and `names` are the columns that it refers to."""

    def __init__(self, text: object) -> None:
        import sqlglot  # here, since it takes a fifth of a second
        from sqlglot import exp

        if not isinstance(text, str) or not text.strip() or "\0" in text:
            raise OptionError(f"where must be an SQL condition, not {text!r}. {EXAMPLE}.")
        self.text = text
        try:  # in brackets, or a leading `replace(` would be taken for a statement
            self.tree = sqlglot.parse_one(f"({text}\n)", read="sqlite", into=exp.Condition)
        except (sqlglot.errors.SqlglotError, RecursionError):
            cure = OPERATORS if "&&" in text else EXAMPLE
            raise self.error(f"it has a syntax error. {cure}") from None
        for node in self.tree.walk():
            if fault := _fault(node):
                raise self.error(fault)
        self.names = tuple(dict.fromkeys(each.name for each in self.tree.find_all(exp.Column)))

    def __repr__(self) -> str:
        """By this, a run on Dask knows whether an earlier one had the same condition."""
        return f"Condition({self.text!r})"

    def error(self, fault: str) -> OptionError:
        return OptionError(f"the condition {self.text!r} fails: {fault}.")


def _fault(node: "exp.Expr") -> str | None:
    """The cause and the cure, if this part is one that SQL takes otherwise than people do."""
    from sqlglot import exp

    left, right = node.args.get("this"), node.args.get("expression")
    match node:
        case exp.Query() | exp.Block() | exp.AggFunc() | exp.Window() | exp.Placeholder():
            return f"it must be one expression, of one row's values. {EXAMPLE}"
        case exp.In() if node.args.get("field"):
            return "IN takes a list in round brackets, as in use IN ('farm', 'barn')"
        case exp.Column() if node.table:
            return f'a name with a dot goes in double quotes: "{node.sql()}"'
        case exp.Collate():
            return "COLLATE is not known. To ignore case, use ILIKE or lower()"
        case exp.EQ() | exp.NEQ() if exp.Null() in (left, right):
            return "nothing equals NULL. Write IS NULL or IS NOT NULL"
        case exp.Connector() if isinstance(right, exp.Literal):
            return f"{right.sql()} is no condition. For several values, write n IN (1, 2)"
        case exp.Sub() | exp.Div() if date := BARE_DATE.fullmatch(
            node.sql("sqlite").replace(" ", "")
        ):
            return f"{date[0]} would be arithmetic. Put a date in single quotes: '{date[0]}'"
        case exp.Predicate() if not isinstance(node, exp.Is) and any(
            isinstance(each, exp.Predicate) for each in node.iter_expressions()
        ):
            return f"it compares a comparison. {OPERATORS}"
        case exp.DPipe() if not node.find(exp.Column):
            return f"|| joins text. {OPERATORS}"
        case exp.BitwiseAnd() | exp.BitwiseOr() | exp.BitwiseXor() if not (
            isinstance(left, exp.Column) and node.expression.is_int
        ):
            return f"& and | are for bits, as in flags & 4. {OPERATORS}"
    return None
