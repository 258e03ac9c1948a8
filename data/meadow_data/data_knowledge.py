"""What a workspace knows about its data: profiles, joins, column roles and prompt context."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from meadow_data.common.display import shorten
from meadow_data.knowledge.context.builder import Context
from meadow_data.knowledge.context.metrics import metrics_text
from meadow_data.knowledge.context.outline import Outline
from meadow_data.knowledge.definitions.model import Definitions
from meadow_data.knowledge.grain import TableRoles
from meadow_data.knowledge.index import Index, Indexes
from meadow_data.knowledge.jobs import NotReady
from meadow_data.knowledge.joins.model import Join
from meadow_data.knowledge.profile.model import TableProfile
from meadow_data.masking import Masker
from meadow_data.query.composing import Composer
from meadow_data.query.reader import Reader
from meadow_data.semantic_layer import SemanticLayer
from meadow_data.sql.schema import Schema


class DataKnowledge:
    """Answers questions about the data. Each method waits for the indexing that it needs."""

    def __init__(
        self,
        reader: Reader,
        indexes: Indexes,
        semantic_layer: SemanticLayer,
        composer: Composer,
        shows_profile: bool,
    ) -> None:
        self._reader = reader
        self._indexes = indexes
        self._semantic_layer = semantic_layer
        self._composer = composer
        self.shows_profile = shows_profile

    def start_indexing(self) -> None:
        """Profile the tables and find their joins in the background."""
        self._index.start()

    @property
    def indexing(self) -> tuple[int, int] | None:
        """Return (tables indexed, total tables) while indexing runs, and None otherwise."""
        return self._indexes.progress

    def profile(self) -> list[TableProfile]:
        """Return the profile of every table: its row count and its columns' statistics."""
        return self._index.profiles()

    def known_profiles(self) -> list[TableProfile]:
        """Return the profiles like `profile`, but use only statistics for a large server."""
        return self._index.known_profiles()

    def joins(self, tables: Sequence[str] | None = None) -> list[Join]:
        """Return the declared foreign keys, and the joins inferred from names, types and values.

        With `tables`, no other table of a large server is read to find them. If the index is not
        ready in time, return only the declared keys.
        """
        try:
            all_tables = self._reader.catalog.schema.tables
            base_tables = (table.name for table in all_tables if not table.is_view)
            graph = self._index.graph(base_tables if tables is None else tables)
            return list(graph.joins)
        except NotReady:
            return list(self._index.declared.joins)

    @property
    def noted_schema(self) -> Schema:
        """Return the schema, with the team's notes as its table and column comments."""
        return self._index.schema

    def holds_value(self, text: str) -> bool:
        """Return whether profiling has seen this text in a cell."""
        with suppress(NotReady):
            return bool(self._index.values().holding(text))
        return False

    def table_profile(self, name: str) -> TableProfile:
        """Return one table's profile, without waiting for the others."""
        return self._index.profile(self._reader.catalog.schema[name])

    def context(
        self,
        question: str,
        max_chars: int = 12_000,
        *,
        tables: Sequence[str] = (),
        masked: bool = True,
    ) -> Context:
        """Return the description of the data that a model needs for this question.

        `tables` come before all others. Unless `masked` is false, the description holds no secret
        or personal identifier.
        """
        builder = self._index.builder(question, tables, self.shows_profile)
        metrics = self._semantic_layer.definitions.metrics
        if not metrics:
            return builder.build(question, max_chars, tables, masked)
        metrics_table = self._semantic_layer.table_names[0]
        metrics_section = metrics_text(metrics, metrics_table, question, max_chars // 4)
        measured_tables = [metric.table for metric in metrics if metric.is_named_in(question)]
        chars_left = max(0, max_chars - len(metrics_section))
        context = builder.build(question, chars_left, [*tables, *measured_tables], masked)
        text = context.text.removesuffix(context.values) + metrics_section + context.values
        return replace(context, text=shorten(text, max_chars))

    def outline(
        self, question: str, max_chars: int, *, tables: Sequence[str] = (), masked: bool = True
    ) -> Outline:
        """Return a shorter context, for a small model."""
        builder = self._index.builder(question, tables, self.shows_profile)
        return builder.outline(question, max_chars, tables, masked)

    def describe_table(self, name: str, max_chars: int = 4_000, *, masked: bool = True) -> str:
        """Return the full description of one table, as `context` would write it."""
        name = self._reader.catalog.schema[name].name
        builder = self._index.builder("", [name], self.shows_profile)
        return builder.describe(name, max_chars, masked)

    def roles(self, table: str) -> TableRoles:
        """Return the role of each of the table's columns, and what one row is."""
        return self._index.roles(self._reader.catalog.schema[table])

    def masked_columns(self, table: str) -> dict[str, str]:
        """Return the table's columns that are hidden from models, each with its kind of data."""
        return self._index.masked_in(self._reader.catalog.schema[table])

    @property
    def masker(self) -> Masker:
        """Return a `Masker`, which hides sensitive values in results, errors and text."""
        return Masker(self._index, self._composer.with_views)

    def use_definitions(self, read: Callable[[], Definitions]) -> None:
        """Set the function that is called to get the team's current definitions."""
        self._indexes.read_definitions = read

    @property
    def _index(self) -> Index:
        return self._indexes.current()
