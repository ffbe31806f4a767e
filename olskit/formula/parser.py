"""From a formula's text to its terms, by formulaic's grammar and algebra."""

import ast
import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Token
from formulaic.utils.constraints import LinearConstraints

from linalg import not_collecting
from olskit.formula.expressions import Expression, column
from olskit.formula.r_habits import describe_r_habit
from olskit.formula.terms import MAX_ORDER, Formula, Term, Variable, bare_variable, spelling
from olskit.formula.translation import Translator
from olskit.support.messages import find_column, listing

MAX_LENGTH = 100_000
MAX_TERMS = 10_000  # beyond one for each column of the table
_MAX_PRODUCTS = 200_000  # that formulaic forms on the way to (a + b + ...) ** k

_PARSER = DefaultFormulaParser()
_PLUS = _PARSER.get_ast("a + b").operator
_GRAMMAR_ERRORS = (FormulaicError, SyntaxError, RecursionError, OverflowError, MemoryError)
_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|`([^`]*)`""")
_STAND_IN = re.compile(r"_quoted(\d+)_")


@not_collecting()  # there may be a term for each of a wide table's columns
def parse_formula(text: str, columns: Sequence[Any], reserved: Collection[Any] = ()) -> Formula:
    """The formula on these columns. `reserved` ones, such as the weights, are left out of `.`."""
    if not isinstance(text, str):
        raise ValueError(f"a formula is text such as 'y ~ x', not {type(text).__name__}")
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    parser = _Parser(columns)
    try:
        return parser.parse(text, reserved)
    except (*_GRAMMAR_ERRORS, ValueError) as error:
        cause = describe_r_habit(parser.source) or _describe_refusal(error, text)
        raise ValueError(parser.restore(cause)) from None


def _describe_refusal(error: Exception, text: str) -> str:
    if not isinstance(error, _GRAMMAR_ERRORS):
        return str(error)
    cause = str(getattr(error, "msg", error)).split("\n")[0]
    if cause.startswith(("Missing operator", "Unknown operator")):
        cause += " Put a name with spaces or symbols in `backticks`."
    return f"cannot read the formula {text[:80]!r}: {cause}"


def linear_equations(
    equations: list[str], names: list[str]
) -> tuple[np.ndarray, np.ndarray] | None:
    """The matrix and the values of equations in these unknowns, or None if they cannot be read."""
    try:
        parsed = LinearConstraints.from_spec(equations, names)
    except (FormulaicError, KeyError, RuntimeError):
        return None
    return parsed.constraint_matrix, parsed.constraint_values


class _Parser:
    """formulaic sees only numbered stand-ins, so two spellings of a variable are one to it."""

    def __init__(self, columns: Sequence[Any]) -> None:
        self.columns = dict.fromkeys(columns)
        self.backticked: list[str] = []
        self.stand_ins: dict[Expression, str] = {}
        self.variables: dict[str, Variable] = {}
        self.unused: list[Any] = []
        self.context: dict[str, Any] = {"__formulaic_variables_used_lhs__": []}

    def parse(self, text: str, reserved: Collection[Any]) -> Formula:
        self.source = _QUOTED.sub(self._hide_backticks, text)
        tree = self._tree()
        left, right = tree.args
        if not isinstance(left, Token) or left.kind is Token.Kind.VALUE:
            raise ValueError("the left of ~ must be one response; put arithmetic in I(...)")
        response = self._adopt(left)
        self.unused = [*response.expression.columns, *reserved]
        nodes = list(_bottom_up(right))
        for node in nodes:
            if isinstance(node, Token) and node.kind is not Token.Kind.VALUE:
                self._adopt(node)
        sizes: dict[int, float] = {}
        for node in nodes:
            sizes[id(node)] = 1 if isinstance(node, Token) else self._check(node, sizes)
        terms, intercept = [], False
        for keys in map(_stand_ins, right.to_terms(context=self.context)):
            if keys == ["1"]:
                intercept = True
            else:
                terms.append(self._term(keys, response))
        return Formula(" ".join(text.split()), response, tuple(terms), intercept)

    def restore(self, text: str) -> str:
        return _STAND_IN.sub(lambda match: f"`{self._unhide(match[0])}`", text)

    def _hide_backticks(self, match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        self.backticked.append(match[2])
        return f"_quoted{len(self.backticked) - 1}_"

    def _unhide(self, name: Any) -> Any:
        match = _STAND_IN.fullmatch(str(name))
        if match and int(match[1]) < len(self.backticked):
            return self.backticked[int(match[1])]
        return name

    def _tree(self) -> ASTNode:
        try:
            tree = _PARSER.get_ast(self.source)
        except (AttributeError, IndexError, KeyError, TypeError):  # on unbalanced brackets
            raise SyntaxError("its brackets or operators do not match") from None
        if not isinstance(tree, ASTNode) or tree.operator.symbol != "~" or len(tree.args) != 2:
            raise ValueError("a formula needs a response, ~ and terms, as in 'y ~ x'")
        return tree

    def _find(self, name: Any) -> Any:
        return find_column(self._unhide(name), self.columns)

    def _adopt(self, token: Token) -> Variable:
        """Translate a token into a variable, and put that variable's stand-in in its place."""
        if token.kind is Token.Kind.NAME:
            variable = Variable(self._unhide(token.token), column(self._find(token.token)))
        else:
            typed = self.source[token.source_start : token.source_end + 1].strip()
            if typed.startswith("{"):
                typed = f"I({token.token})"
            tree = ast.parse(typed, mode="eval").body
            expression = Translator(self._find).variable(tree)
            variable = Variable(self.restore(_respace(tree, typed)), expression)
        if not variable.expression.columns:
            raise ValueError(f"{variable.name} uses no column")
        token.token, token.kind = self._stand_in(variable), Token.Kind.NAME
        return self.variables[token.token]

    def _stand_in(self, variable: Variable) -> str:
        key = self.stand_ins.setdefault(variable.expression, f"v{len(self.stand_ins)}")
        self.variables.setdefault(key, variable)
        return key

    def _check(self, node: ASTNode, sizes: dict[int, float]) -> float:
        """Refuse what would lose a term in silence, and return a limit on the number of terms."""
        symbol, counts = node.operator.symbol, [sizes[id(argument)] for argument in node.args]
        numbers = [argument.token for argument in node.args if _is_number(argument)]
        if symbol == ".":
            names = [name for name in self.columns if name not in self.unused]
            keys = [self._stand_in(bare_variable(name)) for name in names]
            self.context["__formulaic_variables_available__"] = keys
            size: float = len(keys)
        elif symbol in ("**", "^"):
            size = self._check_power(node, counts[0])
        elif symbol not in ("+", "-", "*", ":", "/", "in"):
            raise ValueError(f"{symbol} cannot be used there in a formula")
        elif set(numbers) - {"1"} or (numbers and symbol not in "+-"):
            raise ValueError(
                f"{numbers[-1]} is not a term: put arithmetic in I(...), as in I(2 * x)"
            )
        elif symbol in "+-":
            size = sum(counts) if symbol == "+" else counts[0]
        else:
            size = self._check_product(node, counts)
        if size > MAX_TERMS + len(self.columns):
            raise ValueError(
                f"the formula expands to over {MAX_TERMS:,} terms more than the table has "
                "columns, which is the limit"
            )
        if symbol == "-" and _token(node.args[-1]) != "1":
            self._check_removal(node)
        return size

    def _check_product(self, node: ASTNode, counts: list[float]) -> float:
        symbol = node.operator.symbol
        first, second = map(_token, node.args)
        if first and first == second:
            name = spelling(self.variables[first])
            raise ValueError(
                f"{name}{symbol}{name} is just {name}: for a square write I({name}**2)"
            )
        if symbol == "*":
            return math.prod(counts) + sum(counts)
        return math.prod(counts) if symbol == ":" else sum(counts)

    def _check_power(self, node: ASTNode, count: float) -> float:
        base, power = node.args
        exponent = power.token if _is_number(power) else "2"
        if count == 1:
            variable = self.variables.get(_token(base))
            name = spelling(variable) if variable else "x"
            raise ValueError(
                f"in a formula a power of one term is that term: write I({name}**{exponent})"
            )
        if _token(power) not in map(str, range(1, MAX_ORDER + 1)):
            raise ValueError(
                f"the order of interactions must be a whole number from 1 to {MAX_ORDER}"
            )
        if count ** int(exponent) > _MAX_PRODUCTS:
            return math.inf
        # Written out as (...) + (...) ** 2 + ..., the terms come lowest order first.
        lower = base
        for order in range(2, int(exponent)):
            step = ASTNode(node.operator, [base, Token(str(order), kind="value")])
            lower = ASTNode(_PLUS, [lower, step])
        node.operator, node.args = _PLUS, [lower, ASTNode(node.operator, node.args)]
        return sum(math.comb(int(count), k + 1) for k in range(int(exponent)))

    def _check_removal(self, node: ASTNode) -> None:
        *present, removed = (set(side.to_terms(context=self.context)) for side in node.args)
        if present and present[0] & removed:
            return
        keys = (key for term in removed for key in _stand_ins(term))
        variables = [self.variables[key] for key in keys if key in self.variables]
        if any(variable.expression not in map(column, self.unused) for variable in variables):
            names = listing(sorted(variable.name for variable in variables))
            raise ValueError(f"'- {names}' removes no term: to subtract, write I(a - b)")

    def _term(self, keys: list[str], response: Variable) -> Term:
        variables = tuple(self.variables[key] for key in keys if key != "1")
        if variables == (response,):
            raise ValueError(f"{response.name} is on both sides of ~")
        if len(variables) > MAX_ORDER:
            raise ValueError(
                f"an interaction has {len(variables)} variables; the limit is {MAX_ORDER}"
            )
        term = Term(variables)
        term.check_smooths()
        return term


def _stand_ins(term: Any) -> list[str]:
    """The stand-ins in one of formulaic's terms, which calls any variable a factor."""
    return [variable.expr for variable in term.factors]


def _token(node: Any) -> str:
    """A leaf's text, or "" for an operation."""
    return node.token if isinstance(node, Token) else ""


def _is_number(node: Any) -> bool:
    return isinstance(node, Token) and node.kind is Token.Kind.VALUE


def _bottom_up(tree: Any) -> Iterator[Any]:
    """A tree's nodes, left to right and children first. A long sum is too deep to recurse into."""
    waiting, order = [tree], []
    while waiting:
        node = waiting.pop()
        order.append(node)
        waiting.extend(getattr(node, "args", ()))
    return reversed(order)


def _respace(tree: ast.expr, typed: str) -> str:
    """Standard spacing, with numbers and quotes as typed: the names that statsmodels gives."""

    class KeepConstants(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.Name:
            return ast.Name(ast.get_source_segment(typed, node) or repr(node.value))

    return ast.unparse(KeepConstants().visit(tree))
