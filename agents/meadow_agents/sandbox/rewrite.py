"""Rewrite Python code so that it behaves in the sandbox as it would in CPython.

The code is parsed here, never run.
"""

import ast
import re
from collections.abc import Sequence

_STATISTICS = "meadow_statistics"
_FROM_STATISTICS = re.compile(r"(?m)(^|;)([ \t]*from[ \t]+)statistics\b")
_IMPORT_STATISTICS = re.compile(
    r"(?m)(^|;)([ \t]*import[ \t]+(?:[\w. \t]+,[ \t]*)*)statistics\b([ \t]+as\b)?"
)
_NAMED_SCIPY_STATS = re.compile(r"\b(from|import)[ \t]+scipy\.stats(?=[ \t]+(import|as)\b)")
_IMPORT_SCIPY_STATS = re.compile(r"\bimport[ \t]+scipy\.stats\b")
_CUSTOM_TRUTH = re.compile(r"(?m)^[ \t]+def (__bool__|__len__)\b")
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_HELPERS = "_exact"
_ITERATORS = ("zip", "map", "filter", "enumerate", "reversed")


def for_sandbox(code: str) -> str:
    """Return the code rewritten for the sandbox. Raises `SyntaxError`.

    `statistics` and `scipy.stats` are imported from Meadow's own modules, iterators stay
    single-use, and fractions are compared and tested through helper functions.
    """
    if matched := _CUSTOM_TRUTH.search(code):
        raise SyntaxError(
            f"the sandbox would ignore {matched[1]} in a test, so give it another name"
        )
    code = _FROM_STATISTICS.sub(rf"\1\2{_STATISTICS}", code)
    code = _IMPORT_STATISTICS.sub(
        lambda matched: f"{matched[1]}{matched[2]}{_STATISTICS}{matched[3] or ' as statistics'}",
        code,
    )
    code = _NAMED_SCIPY_STATS.sub(r"\1 meadow_scipy_stats", code)
    code = _IMPORT_SCIPY_STATS.sub("import scipy", code)
    has_fractions = re.search(r"\bimport\b.*\b(fractions|Fraction)\b|\bfrom\s+fractions\b", code)
    try:
        tree = ast.parse(code)
        is_changed = _keep_iterators(tree)
        if not (is_changed or has_fractions):
            return code
        if has_fractions:
            _AllowFractions().visit(tree)
            tree.body.insert(0, ast.Import([ast.alias("fractions", _HELPERS)]))
        body = [line for line in tree.body if getattr(line, "module", "") != "__future__"]
        return ast.unparse(ast.Module(body, []))
    except (SyntaxError, RecursionError, MemoryError, ValueError) as error:
        # The sandbox may know newer syntax than this Python does.
        if has_fractions:
            raise error if isinstance(error, SyntaxError) else SyntaxError(str(error)) from None
        return code


def _keep_iterators(tree: ast.AST) -> bool:
    """Wrap generators and calls such as `zip` in `iter`. Return whether the tree changed.

    The sandbox makes lists of them, which would start over each time they are read.
    """

    def as_iterator(node: ast.expr) -> ast.expr:
        calls_builtin = isinstance(node, ast.Call) and getattr(node.func, "id", "") in _ITERATORS
        is_iterator = calls_builtin or isinstance(node, ast.GeneratorExp)
        return ast.Call(ast.Name("iter"), [node], []) if is_iterator else node

    before = ast.dump(tree)
    for node in list(ast.walk(tree)):
        match node:
            case ast.Assign(value=value) | ast.Return(value=ast.expr() as value):
                node.value = as_iterator(value)
            case ast.Call(func=ast.Name("next"), args=[first, *_]):
                node.args[0] = as_iterator(first)
    return ast.dump(tree) != before


def _call_helper(
    helper: str, *arguments: ast.expr, keywords: Sequence[ast.keyword] = ()
) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(_HELPERS), helper), list(arguments), list(keywords))


class _AllowFractions(ast.NodeTransformer):
    """Sends comparisons, truth tests and formatting through the sandbox's `fractions` helpers.

    Without them the sandbox cannot order a Fraction, and silently takes Fraction(0) for true.
    """

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare(left, [op], [right]) if isinstance(op, _ORDERINGS):
                test = ast.unparse(ast.Compare(ast.Name("a"), [op], [ast.Name("b")]))
                comparator = ast.parse(f"lambda a, b: {test}", mode="eval").body
                return _call_helper("compare", comparator, left, right)
            case ast.Compare() if all(isinstance(op, _ORDERINGS) for op in node.ops):
                node.left = _call_helper("ordered", node.left)
                node.comparators = [_call_helper("ordered", side) for side in node.comparators]
            case ast.If() | ast.While() | ast.IfExp() | ast.Assert():
                node.test = _truth(node.test)
            case ast.UnaryOp(op=ast.Not()):
                node.operand = _truth(node.operand)
            case ast.BoolOp():
                node.values[:-1] = map(_truth, node.values[:-1])
            case ast.comprehension():
                node.ifs = list(map(_truth, node.ifs))
            case ast.match_case(guard=ast.expr() as guard):
                node.guard = _truth(guard)
            case ast.FormattedValue(format_spec=ast.JoinedStr([*_, last]), conversion=-1):
                kind = "".join(re.findall("[eEfFgG%]$", str(getattr(last, "value", ""))))
                node.value = _call_helper("formattable", node.value, ast.Constant(kind))
            case ast.Call(func=ast.Name("sorted" | "min" | "max") as function):
                return _call_helper("pick", function, *node.args, keywords=node.keywords)
            case ast.Call(func=ast.Attribute(items, "sort"), args=[]):
                return _call_helper("sort", items, keywords=node.keywords)
            case ast.Call(func=ast.Name(name), args=[first, *_]) if name in _TAKES_TRUTH:
                node.args[0] = _call_helper(_TAKES_TRUTH[name], first)
            case ast.Call(func=ast.Name("map"), args=[ast.Name("bool"), values]):
                node.args[1] = _call_helper("truths", values)
        return node


_TAKES_TRUTH = {"bool": "truth", "any": "truths", "all": "truths", "filter": "testing"}


def _truth(test: ast.expr) -> ast.expr:
    return test if isinstance(test, (ast.Compare, ast.Constant)) else _call_helper("truth", test)
