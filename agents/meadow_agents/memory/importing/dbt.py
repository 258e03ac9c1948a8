"""A dbt manifest: descriptions, relationship tests, entities, and simple and ratio metrics."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sqlglot import exp

from meadow_agents.memory.importing.found import Found
from meadow_data import MeadowError
from meadow_data.analysis.measuring import expression
from meadow_data.knowledge.definitions.applying import lacking
from meadow_data.knowledge.definitions.model import Definition, Metric, Note, StatedJoin
from meadow_data.limits import read_settings
from meadow_data.sql.schema import Schema, Table

Node = dict[str, Any]

_AGGREGATES = {
    "sum": "sum({})",
    "min": "min({})",
    "max": "max({})",
    "average": "avg({})",
    "count": "count({})",
    "count_distinct": "count(DISTINCT {})",
    "sum_boolean": "sum(CASE WHEN {} THEN 1 ELSE 0 END)",
}
_DIMENSION = re.compile(r"""\{\{\s*Dimension\(\s*['"](\w+)__(\w+)['"]\s*\)\s*\}\}""")


def read_manifest(path: Path, schema: Schema) -> Found:
    try:
        return _Manifest(json.loads(read_settings(path)), schema).read()
    except OSError as error:
        raise MeadowError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise MeadowError(
            f"{path} is no dbt manifest. Run dbt parse, and give target/manifest.json."
        ) from None


class _Manifest:
    def __init__(self, manifest: Node, schema: Schema) -> None:
        self._schema, self._found = schema, Found()
        self._nodes: dict[str, Node] = manifest["nodes"] | manifest["sources"]
        self._models: list[Node] = [*manifest.get("semantic_models", {}).values()]
        self._metrics = {metric["name"]: metric for metric in manifest.get("metrics", {}).values()}

    def read(self) -> Found:
        for node in self._nodes.values():
            if node["resource_type"] in ("model", "seed", "snapshot", "source"):
                self._take(f"The notes on {node['name']}", partial(self._notes, node))
            elif (node.get("test_metadata") or {}).get("name") == "relationships":
                self._take(f"The test {node['name']}", partial(self._tested_join, node))
        for model in self._models:
            for entity in (e for e in model["entities"] if e["type"] == "foreign"):
                what = f"The entity {entity['name']} of {model['name']}"
                self._take(what, partial(self._entity_join, model, entity))
        for name, metric in self._metrics.items():
            self._take(f"The metric {name}", partial(self._metric, metric))
        return self._found

    def _take(self, what: str, read: Callable[[], Iterator[Definition]]) -> None:
        try:
            definitions = list(read())
        except MeadowError as error:
            self._found.left.append(f"{what}: {error}")
            return
        for definition in definitions:
            reason = "" if isinstance(definition, Metric) else lacking(definition, self._schema)
            if reason:
                self._found.left.append(f"{what}: {reason}")
            else:
                self._found.definitions.append(definition)

    def _table(self, node: Node) -> Table:
        relation = node.get("node_relation") or node
        name = relation.get("identifier") or relation["alias"]
        within = relation.get("schema") or relation.get("schema_name")
        if table := self._schema.table(f"{within}.{name}") or self._schema.table(name):
            return table
        raise MeadowError(f"there is no table {name}")

    def _notes(self, node: Node) -> Iterator[Note]:
        for column, part in {"": node, **node["columns"]}.items():
            if text := " ".join((part.get("description") or "").split()):
                yield Note(self._table(node).name, column.strip('"`'), text)

    def _tested_join(self, test: Node) -> Iterator[StatedJoin]:
        if test["config"].get("where"):
            raise MeadowError("it holds only for some of the rows")
        given = test["test_metadata"]["kwargs"]
        nodes = {self._nodes[id_]["name"]: self._nodes[id_] for id_ in test["depends_on"]["nodes"]}
        names = (re.findall(r"""['"](\w+)['"]""", given[end])[-1:] for end in ("model", "to"))
        ends = [self._table(nodes[name]) for found in names for name in found if name in nodes]
        if len(ends) != 2:
            raise MeadowError("its tables cannot be told")
        own, other = (given[key].strip('"`') for key in ("column_name", "field"))
        yield StatedJoin(ends[0].name, (own,), ends[1].name, (other,))

    def _holders(self, entity: str) -> Iterator[tuple[Node, Node]]:
        for model in self._models:
            for own in model["entities"]:
                if own["name"] == entity and own["type"] in ("primary", "unique"):
                    yield model, own

    def _entity_join(self, model: Node, entity: Node) -> Iterator[StatedJoin]:
        holders = [*self._holders(entity["name"])]
        if holders[1:]:
            raise MeadowError("several tables have it as their key")
        for other, key in holders:
            own, theirs = (part.get("expr") or part["name"] for part in (entity, key))
            yield StatedJoin(self._table(model).name, (own,), self._table(other).name, (theirs,))

    def _metric(self, node: Node) -> Iterator[Metric]:
        if node["type"] != "ratio":
            yield self._simple(node)
            return
        sides = []
        for side in ("numerator", "denominator"):
            given = node["type_params"][side]
            part = self._simple(self._metrics[given["name"]], given, node)
            if given.get("filter") or node.get("filter"):
                about = f"The {side} of {node['name']}"
                yield (part := replace(part, name=f"{node['name']}_{side}", description=about))
            sides.append(part.name)
        yield Metric(node["name"], " / ".join(sides), description=_described(node))

    def _simple(self, node: Node, *filtering: Node) -> Metric:
        wanted = node["type_params"].get("measure")
        if node["type"] != "simple":
            raise MeadowError(f"{node['name']} is {node['type']}, not simple or a ratio")
        if not wanted:
            raise MeadowError("it names no measure")
        model, measure = next(
            (model, measure)
            for model in self._models
            for measure in model["measures"]
            if measure["name"] == wanted["name"]
        )
        if measure["agg"] not in _AGGREGATES or measure.get("non_additive_dimension"):
            kind = "non-additive" if measure["agg"] in _AGGREGATES else f"a {measure['agg']}"
            raise MeadowError(f"its measure is {kind}")
        tests = [
            self._condition(test["where_sql_template"])
            for part in (node, wanted, *filtering)
            for test in (part.get("filter") or {}).get("where_filters", ())
        ]
        time = measure.get("agg_time_dimension") or (model.get("defaults") or {}).get(
            "agg_time_dimension"
        )
        return Metric(
            node["name"],
            _AGGREGATES[measure["agg"]].format(measure.get("expr") or measure["name"]),
            self._table(model).name,
            " AND ".join(f"({test})" if tests[1:] else test for test in tests),
            self._dimension(model, time) if time else "",
            _described(node),
        )

    def _condition(self, template: str) -> str:
        def column(found: re.Match[str]) -> str:
            own = (model for model in self._models if model.get("primary_entity") == found[1])
            for model in (*(model for model, _ in self._holders(found[1])), *own):
                if any(part["name"] == found[2] for part in model["dimensions"]):
                    return self._dimension(model, found[2])
            return found[0]

        test = _DIMENSION.sub(column, template).strip()
        if "{{" in test:
            raise MeadowError(f"its filter uses more than plain dimensions: {test}")
        return test

    def _dimension(self, model: Node, name: str) -> str:
        given = next(part for part in model["dimensions"] if part["name"] == name)
        table = self._table(model)
        value = expression(given.get("expr") or name, table.dialect, f"The dimension {name}")
        for column in value.find_all(exp.Column):
            column.set("table", exp.Var(this=table.quote(table.bare_name)))
        return (value if isinstance(value, exp.Column) else exp.paren(value)).sql(table.dialect)


def _described(metric: Node) -> str:
    return " ".join((metric.get("description") or "").split())
