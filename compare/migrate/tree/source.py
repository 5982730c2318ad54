"""Turns source text into a Program, and back."""

import dataclasses
import re

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from . import syntax
from .facts import Fact
from .program import Program, Statement
from .syntax import Node

_WORDS = (cst.And, cst.Or, cst.Not, cst.In, cst.NotIn, cst.Is, cst.IsNot, cst.IfExp)
_BESIDE_WORDS = r"whitespace_(after_(return|assert|while|yield|with|in)|before_(test|in))$"
_NO_BODY = cst.IndentedBlock([])
# From the loosest to the tightest.
_PRECEDENCE = [
    (cst.Tuple,),
    (cst.Lambda, cst.IfExp),
    (cst.Or,),
    (cst.And,),
    (cst.Not,),
    (cst.Comparison,),
    (cst.BitOr, cst.BitXor, cst.BitAnd, cst.LeftShift, cst.RightShift),
    (cst.Add, cst.Subtract),
    (cst.Multiply, cst.Divide, cst.FloorDivide, cst.Modulo, cst.MatrixMultiply),
    (cst.Minus, cst.Plus, cst.BitInvert),
    (cst.Power,),
]


class _Spacer(cst.CSTTransformer):
    """Writes `return(x)` as `return (x)`, so that any expression can take the place of `(x)`."""

    def on_leave(self, original: Node, updated: Node) -> Node:
        beside = "whitespace_" if isinstance(updated, _WORDS) else _BESIDE_WORDS
        spaces = [each.name for each in dataclasses.fields(updated) if re.match(beside, each.name)]
        tight = [name for name in spaces if getattr(getattr(updated, name), "empty", False)]
        if not tight or getattr(updated, "value", True) is None:
            return updated
        return updated.with_changes(**dict.fromkeys(tight, cst.SimpleWhitespace(" ")))


def parse(source: str) -> Program:
    """Every expression gets a Fact with its line and a number of its own."""
    module = cst.parse_module(source).visit(_Spacer())
    positions = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    lines = {node: position.start.line for node, position in positions.items()}
    program = Program(Statement(module.with_changes(body=[]), body=_block(module, lines)))
    for statement in program.statements():
        for node in syntax.descendants(statement.node):
            if isinstance(node, cst.BaseExpression):
                program.facts[node] = Fact(lines.get(node, 0), (len(program.facts),))
    program.original = source
    return program


def render(program: Program) -> str:
    root = program.root
    footer = [*root.below, *root.node.footer]
    return str(
        root.node.with_changes(
            body=_nodes(program, root.body), footer=footer, has_trailing_newline=True
        ).code
    )


def _block(block: Node, lines: dict[Node, int]) -> list[Statement]:
    if isinstance(block, cst.SimpleStatementSuite):
        return _simple(block, lines)
    statements: list[Statement] = []
    for node in block.body:
        simple = isinstance(node, cst.SimpleStatementLine)
        statements += _simple(node, lines) if simple else [_compound(node, lines)]
    return statements


def _simple(line: Node, lines: dict[Node, int]) -> list[Statement]:
    """`a; b` becomes two statements."""
    statements = [
        Statement(node.with_changes(semicolon=cst.MaybeSentinel.DEFAULT), lines[node])
        for node in line.body
    ]
    statements[0].above = list(getattr(line, "leading_lines", []))
    statements[-1].trailing = line.trailing_whitespace
    return statements


def _compound(node: Node, lines: dict[Node, int]) -> Statement:
    header = node.with_changes(leading_lines=[])
    statement = Statement(header, lines[node], list(node.leading_lines))
    if isinstance(node, cst.Match):
        return statement
    statement.body = _block(node.body, lines)
    statement.trailing = getattr(node.body, "header", statement.trailing)
    statement.below = list(getattr(node.body, "footer", []))
    clauses = [*getattr(node, "handlers", []), getattr(node, "orelse", None)]
    clauses.append(getattr(node, "finalbody", None))
    statement.clauses = [_compound(clause, lines) for clause in clauses if clause]
    if isinstance(node, cst.Try):
        header = header.with_changes(handlers=[], orelse=None, finalbody=cst.Finally(_NO_BODY))
    elif hasattr(node, "orelse"):
        header = header.with_changes(orelse=None)
    statement.node = header.with_changes(body=_NO_BODY)
    return statement


def _nodes(program: Program, statements: list[Statement]) -> list[Node]:
    return [_node(program, each) for each in statements]


def _node(program: Program, statement: Statement) -> Node:
    node = program.rewrite(statement.node, _bracketed)
    if isinstance(node, cst.BaseSmallStatement):
        return cst.SimpleStatementLine([node], statement.above, statement.trailing)
    changes: dict[str, Node] = {"leading_lines": statement.above}
    if not isinstance(node, cst.Match):
        changes["body"] = cst.IndentedBlock(
            _nodes(program, statement.body), statement.trailing, footer=statement.below
        )
    clauses = _nodes(program, statement.clauses)
    if isinstance(node, cst.Try):
        changes["handlers"] = [each for each in clauses if isinstance(each, cst.ExceptHandler)]
        changes["orelse"] = next((each for each in clauses if isinstance(each, cst.Else)), None)
        changes["finalbody"] = next((c for c in clauses if isinstance(c, cst.Finally)), None)
    elif clauses:
        changes["orelse"] = clauses[0]
    return node.with_changes(**changes)


def _bracketed(node: Node) -> Node:
    """Adds the brackets that a substituted operand needs, so that no pass has to."""
    own, tightest = (
        _precedence(node.with_changes(lpar=[], rpar=[]) if _is_operation(node) else node),
        len(_PRECEDENCE),
    )
    if isinstance(node, cst.BinaryOperation | cst.BooleanOperation):
        power = isinstance(node.operator, cst.Power)
        needs = {"left": own + power, "right": own - 1 if power else own + 1}
    elif isinstance(node, cst.UnaryOperation):
        needs = {"expression": own}
    elif isinstance(node, cst.Attribute | cst.Subscript):
        needs = {"value": tightest}
    elif isinstance(node, cst.Arg | cst.Element | cst.DictElement):
        needs = {"value": 1}
    elif isinstance(node, cst.Call):
        needs = {"func": tightest}
    else:
        return None
    loose = {
        name: getattr(node, name)
        for name, n in needs.items()
        if _precedence(getattr(node, name)) < n
    }
    brackets = {"lpar": [cst.LeftParen()], "rpar": [cst.RightParen()]}
    changes = {name: operand.with_changes(**brackets) for name, operand in loose.items()}
    return node.with_changes(**changes) if changes else None


def _is_operation(node: Node) -> bool:
    return isinstance(node, cst.BinaryOperation | cst.BooleanOperation | cst.UnaryOperation)


def _precedence(node: Node) -> int:
    if getattr(node, "lpar", None):
        return len(_PRECEDENCE)
    kind = node.operator if _is_operation(node) else node
    ranks = (rank for rank, kinds in enumerate(_PRECEDENCE) if isinstance(kind, kinds))
    return next(ranks, len(_PRECEDENCE))
