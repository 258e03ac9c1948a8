"""Making ordinary Python mean the same in the sandbox. The code is parsed here, never run."""

import ast
import re

_STATISTICS = "meadow_statistics"
_FROM_STATISTICS = re.compile(r"(?m)(^|;)([ \t]*from[ \t]+)statistics\b")
_IMPORT_STATISTICS = re.compile(
    r"(?m)(^|;)([ \t]*import[ \t]+(?:[\w. \t]+,[ \t]*)*)statistics\b([ \t]+as\b)?"
)
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_HELPERS = "_exact"


def for_sandbox(code: str) -> str:
    """Raises `SyntaxError`."""
    code = _FROM_STATISTICS.sub(rf"\1\2{_STATISTICS}", code)
    code = _IMPORT_STATISTICS.sub(
        lambda found: f"{found[1]}{found[2]}{_STATISTICS}{found[3] or ' as statistics'}", code
    )
    if not re.search(r"\bimport\b.*\b(fractions|Fraction)\b|\bfrom\s+fractions\b", code):
        return code
    try:
        _AllowFractions().visit(tree := ast.parse(code))
    except (RecursionError, MemoryError, ValueError):
        raise SyntaxError("the code is nested too deeply, or holds a NUL") from None
    body = [line for line in tree.body if getattr(line, "module", "") != "__future__"]
    return f"import fractions as {_HELPERS}\n{ast.unparse(ast.Module(body, []))}"


def _through(helper: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(_HELPERS), helper), list(arguments), [])


class _AllowFractions(ast.NodeTransformer):
    """Unaided, the sandbox cannot order a Fraction, and silently takes Fraction(0) for true."""

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare() if all(isinstance(op, _ORDERINGS) for op in node.ops):
                node.left = _through("ordered", node.left)
                node.comparators = [_through("ordered", side) for side in node.comparators]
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
                as_number = re.search("[eEfFgG%]$", str(getattr(last, "value", ""))) is not None
                node.value = _through("formattable", node.value, ast.Constant(as_number))
            case ast.Call(func=ast.Name("sorted" | "min" | "max") | ast.Attribute(attr="sort")):
                key = next((k.value for k in node.keywords if k.arg == "key"), ast.Constant(None))
                others = [keyword for keyword in node.keywords if keyword.arg != "key"]
                node.keywords = [*others, ast.keyword("key", _through("ordering", key))]
            case ast.Call(func=ast.Name(name), args=[first, *_]) if name in _TAKES_TRUTH:
                node.args[0] = _through(_TAKES_TRUTH[name], first)
            case ast.Call(func=ast.Name("map"), args=[ast.Name("bool"), values]):
                node.args[1] = _through("truths", values)
        return node


_TAKES_TRUTH = {"bool": "truth", "any": "truths", "all": "truths", "filter": "testing"}


def _truth(test: ast.expr) -> ast.expr:
    return test if isinstance(test, (ast.Compare, ast.Constant)) else _through("truth", test)
