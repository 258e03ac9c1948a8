"""Repairing a query's syntax: its quoting, misplaced aggregates, and forms from other dialects.

Each rule takes the draft and the error message. It edits the draft and returns a `Mend` that
describes the change, or returns None if it does not apply.
"""

import re
from collections.abc import Iterator, Sequence

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from meadow_data.mending.draft import Draft, Mend
from meadow_data.mending.hints import missing_column, missing_table
from meadow_data.sql.names import needs_quotes, quote
from meadow_data.sql.shapes import aggregates, conjuncts, unwrap
from meadow_data.sql.statement import tree_of

_VIEW = re.compile(
    r"""\s*CREATE\s+(?:OR\s+REPLACE\s+)?(?:TEMP(?:ORARY)?\s+)?VIEW\s+(?:IF\s+NOT\s+EXISTS\s+)?
    (?:[\w.]+|"[^"]+")\s*(?:\([^()]*\)\s*)?\bAS\b(.*)""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*"""
_MISSING_FUNCTION = re.compile(
    r"no such function: (\w+)|Function with name (\w+) does not|function (\w+)\(.*does not exist"
    r"|Function '(\w+)' not registered|FUNCTION (?:\w+\.)?(\w+) does not exist"
)
_OTHER_DIALECTS = ("mysql", "postgres", "tsql", "duckdb", "sqlite")
_DATE_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}
_PERIOD_STARTS = {"year": "%Y-01-01", "month": "%Y-%m-01", "day": "%Y-%m-%d"}
_NOW = {"now": exp.CurrentTimestamp, "getdate": exp.CurrentTimestamp, "curdate": exp.CurrentDate}


def view_around_query(draft: Draft, error: str) -> Mend | None:
    """Replace a CREATE VIEW statement with the query inside it."""
    match = _VIEW.fullmatch(draft.text)
    if match is None or not isinstance(tree_of(match[1], draft.dialect), exp.Query):
        return None
    draft.text = match[1].strip()
    return Mend("Ran the query inside CREATE VIEW. Its result is a view here, not in the database.")


def unquoted_name(draft: Draft, error: str) -> Mend | None:
    """Add the missing quotes to a real name that has a space or a symbol, or is a keyword."""
    names = _names_in_mentioned_tables(draft)
    missing = (missing_column(error) or missing_table(error) or "").lower()
    for name in sorted(names, key=len, reverse=True):
        # If the error is about another name, `a - b` may really be a subtraction.
        if not needs_quotes(name, draft.dialect) or missing not in name.lower():
            continue
        escaped = re.escape(name)
        if name.isidentifier():
            follows = r"\s*(?:[,)=<>;]|FROM\b|$)"
            pattern = rf"(?:(?<=\bFROM )|(?<=\bJOIN )){escaped}\b|\b{escaped}(?=\.)"
            if f'"{name.lower()}"' in error.lower():
                pattern += rf"|\b{escaped}(?={follows})"
        elif any(map(str.isalpha, name)):
            pattern = rf"\[{escaped}\]|(?<![\w\[]){escaped}(?!\w)"
        elif draft.known.schema.table(name):  # Such as 2024, which elsewhere is a number.
            pattern = (
                rf"(?:(?<=\bFROM )|(?<=\bJOIN )){escaped}\b|(?<![\w.]){escaped}(?=\.[^\W\d]|\.\")"
            )
        else:
            continue
        if _replace_outside_quotes(draft, pattern, quote(name, draft.dialect)):
            return Mend(f"Put {name} in quotes.")
    return None


def _names_in_mentioned_tables(draft: Draft) -> set[str]:
    """Return the name of each table that occurs in the query's text, and those of its columns."""
    names: set[str] = set()
    for table in draft.known.schema.tables:
        if table.bare_name.lower() in draft.text.lower():
            names.add(table.bare_name)
            names.update(column.name for column in table.columns)
    return names


def _replace_outside_quotes(draft: Draft, pattern: str, spelling: str) -> bool:
    """Replace the pattern outside quotes and comments, and return whether the text changed."""
    before = draft.text
    draft.text = re.sub(
        f"(?i)({_QUOTED})|{pattern}", lambda match: match[1] or spelling, draft.text
    )
    return draft.text != before


def foreign_function(draft: Draft, error: str) -> Mend | None:
    """Translate a call of a function that this database lacks, if it has just one translation."""
    if match := _MISSING_FUNCTION.search(error):
        names = [next(filter(None, match.groups())).lower()]
    elif draft.traits.has_loose_types and "syntax error" in error:
        # These two are keywords to SQLite, which then reports only a syntax error.
        names = ["extract", "left"]
    else:
        return None
    for name in names:
        for start, end in _call_spans(draft.text, name):
            call = draft.text[start:end]
            translations = set(_translations(draft, call, name, [draft.dialect]))
            if not translations:
                translations = set(_translations(draft, call, name, _OTHER_DIALECTS))
            if len(translations) == 1:
                translation = translations.pop()
                draft.text = draft.text[:start] + translation + draft.text[end:]
                return Mend(f"Wrote {call} as {translation}, for this database.")
    return None


def _call_spans(text: str, name: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each call of the named function."""
    code = re.sub(_QUOTED, lambda match: "?" * len(match[0]), text)
    for call in re.finditer(rf"(?i)\b{name}\s*\(", code):
        depth = 0
        for index in range(call.end() - 1, len(code)):
            depth += (code[index] == "(") - (code[index] == ")")
            if depth == 0:
                yield call.start(), index + 1
                break


def _translations(draft: Draft, call: str, name: str, dialects: Sequence[str]) -> Iterator[str]:
    """Yield the call in the draft's dialect, as it is read by each of `dialects` that knows it."""
    for dialect in dialects:
        node = tree_of(call, dialect)
        if name in _NOW and node and not node.expressions:
            node = _NOW[name]()
        if node is None or isinstance(node, exp.Anonymous) or node.find(exp.Div, exp.DPipe):
            continue  # Those two differ between dialects without failing in any.
        form = node.args.get("format")
        if form and not re.fullmatch("(%[YmdHMS]|[-/: ])+", form.name):
            continue  # What sqlglot cannot translate of a format, it leaves in as text.
        if draft.traits.has_loose_types:
            node = _for_sqlite(draft, node)
        try:
            text = node.sql(draft.dialect, unsupported_level=ErrorLevel.RAISE) if node else call
        except SqlglotError:
            continue
        if not re.search(rf"(?i)\b{name}\s*\(", text.split("(")[0] + "("):
            yield text


def _for_sqlite(draft: Draft, node: exp.Expr) -> exp.Expr | None:
    """Return SQLite's equivalent of the call, or None if there is no safe one.

    SQLite has no date type. Its date functions read ISO text, and give NULL for any other.
    """
    if isinstance(node, exp.Left):
        return exp.Substring(this=node.this, start=exp.Literal.number(1), length=node.expression)
    truncates = isinstance(node, (exp.DateTrunc, exp.TimestampTrunc))
    reads_date = isinstance(node, (exp.Year, exp.Month, exp.Day, exp.Extract, exp.TimeToStr))
    if not truncates and not reads_date:
        is_of_dates = re.search("date|time|char", node.key) and not node.key.startswith("current")
        return None if is_of_dates else node
    is_extract = isinstance(node, exp.Extract)
    argument = node.expression if is_extract else node.this
    day = unwrap(argument, exp.TsOrDsToDate, exp.TsOrDsToTimestamp)
    if isinstance(day, exp.Column) and not _holds_iso_dates(draft, day.name):
        return None

    def formatted(form: str) -> exp.Expr:
        return exp.Anonymous(this="strftime", expressions=[exp.Literal.string(form), day])

    if isinstance(node, exp.TimeToStr):
        return formatted(node.text("format"))
    if truncates:
        start = _PERIOD_STARTS.get(node.text("unit").lower())
        return formatted(start) if start else None
    part = _DATE_PARTS.get(node.name.lower() if is_extract else node.key)
    return exp.cast(formatted(part), "int") if part else None


def _holds_iso_dates(draft: Draft, name: str) -> bool:
    """Return whether the query's tables have a column of this name, always with ISO dates."""
    index = draft.known.index
    profiles = []
    for table in index.schema.tables:
        if table.bare_name.lower() not in draft.text.lower():
            continue
        if column := table.column(name):
            profiles.append(index.profile(table).column(column.name))
    return bool(profiles) and all(p and p.date_format.startswith("YYYY-MM-DD") for p in profiles)


def foreign_syntax(draft: Draft, error: str) -> Mend | None:
    """Rewrite one form from another dialect: ISNULL, the quotes around names, ILIKE or TOP."""
    if _replace_outside_quotes(draft, r"\bISNULL(?=\([^(),]+,)", "COALESCE"):
        return Mend("Wrote ISNULL as COALESCE.")
    if draft.traits.double_quotes_are_text and _requote_names(draft):
        return Mend("Quoted names as this database does.")
    if "syntax error" not in error and "could not be understood" not in error and "`" not in error:
        return None
    if not draft.traits.takes_backticks:
        before = draft.text
        draft.text = re.sub(
            _QUOTED, lambda m: quote(m[0][1:-1], draft.dialect) if m[0][0] == "`" else m[0], before
        )
        if draft.text != before:
            return Mend("Quoted names as this database does.")
    if not draft.traits.has_ilike and _replace_outside_quotes(draft, r"\bILIKE\b", "LIKE"):
        return Mend("Wrote ILIKE as LIKE, which ignores the case of A to Z here.")
    top = re.fullmatch(
        r"(?is)(\s*SELECT\s+(?:DISTINCT\s+)?)TOP\s*\(?(\d+)\)?\s(.*?)[;\s]*", draft.text
    )
    if top and isinstance(tree_of(top[1] + top[3], draft.dialect), exp.Select):
        draft.text = f"{top[1]}{top[3]}\nLIMIT {top[2]}"
        return Mend("Wrote TOP as LIMIT.")
    return None


def _requote_names(draft: Draft) -> bool:
    """Put backticks for the double quotes around known names. Return whether the text changed.

    Double quotes that follow a comparison are left alone, since they are meant as text.
    """
    names = {name.lower() for name in _names_in_mentioned_tables(draft)}
    names |= {alias.lower() for alias in re.findall(r'(?i)\bAS\s+"([^"]+)"', draft.text)}

    def requoted(match: re.Match[str]) -> str:
        is_value = re.search(r"(?i)([=<>]|LIKE)\s*$", match.string[: match.start()])
        is_name = match[0][0] == '"' and match[0][1:-1].lower() in names and not is_value
        return f"`{match[0][1:-1]}`" if is_name else match[0]

    before = draft.text
    draft.text = re.sub(_QUOTED, requoted, before)
    return draft.text != before


def aggregate_in_where(draft: Draft, error: str) -> Mend | None:
    """Move a test of an aggregate from WHERE to HAVING, or compute the aggregate in a subquery."""
    if "aggregat" not in error.lower():
        return None
    for select in draft.tree.find_all(exp.Select):
        tests = conjuncts(select.args.get("where"))
        misplaced = [test for test in tests if aggregates(test)]
        if len(misplaced) != 1:
            continue
        [test] = misplaced
        before = draft.shown(test)
        unaggregated = [c for c in test.find_all(exp.Column) if not c.find_ancestor(exp.AggFunc)]
        if select.args.get("group") and not unaggregated:
            others = [other for other in tests if other is not test]
            select.set("where", exp.Where(this=exp.and_(*others)) if others else None)
            select.having(test, copy=False)
            return Mend(f"Moved {before} from WHERE to HAVING.")
        # Beside another filter or a join, it is unclear which rows it is meant to cover.
        if (
            unaggregated
            and len(tests) == 1
            and not (select.args.get("joins") or select.args.get("group"))
        ):
            for call in aggregates(test):
                call.replace(
                    exp.select(call.copy()).from_(select.args["from_"].this.copy()).subquery()
                )
            return Mend(f"Worked out the aggregate in {before} over the whole table.", True)
    return None


def nested_aggregate(draft: Draft, error: str) -> Mend | None:
    """Split a subquery's `max(count(*))` over groups into two selects. Only Oracle accepts it."""
    if "aggregat" not in error.lower():
        return None
    for select in draft.tree.find_all(exp.Select):
        call = select.selects[0].unalias()
        inner = call.this if isinstance(call, exp.AggFunc) else None
        if len(select.selects) != 1 or not isinstance(inner, exp.AggFunc):
            continue
        if select.parent and select.args.get("group"):
            before = draft.shown(call)
            groups = select.select(inner.as_("amount"), append=False)
            inner.replace(exp.column("amount"))
            select.replace(exp.select(call.copy()).from_(groups.subquery("each_group")))
            return Mend(f"Worked out {before} in two stages.")
    return None


def truth_as_number(draft: Draft, error: str) -> Mend | None:
    """Count true as 1 in an average or a sum, as other databases do."""
    match = re.search(r"(?i)\b(avg|sum)\(boolean\)", error)
    scopes = draft.scopes
    for call in draft.tree.find_all(exp.Avg, exp.Sum) if match else ():
        origin = scopes.origin(call.this)
        is_a_flag = origin is not None and origin.column.type.lower().startswith("bool")
        if is_a_flag or isinstance(call.this.unnest(), exp.Predicate):
            before = draft.shown(call)
            call.set("this", exp.cast(call.this, "int"))
            return Mend(f"Counted true as 1 in {before}.")
    return None


def missing_groups(draft: Draft, error: str) -> Mend | None:
    """Add a missing GROUP BY of the outputs, if the query sorts or filters by an aggregate."""
    if not re.search("(?i)aggregat|group by", error):
        return None
    for select in draft.tree.find_all(exp.Select):
        clauses = [select.args.get("order"), select.args.get("having")]
        keys = [node.unalias() for node in select.selects]
        is_plain = all(isinstance(key, exp.Column) and not key.is_star for key in keys)
        if (
            is_plain
            and not select.args.get("group")
            and any(clause and aggregates(clause) for clause in clauses)
        ):
            select.group_by(*(key.copy() for key in keys), copy=False)
            return Mend(f"Grouped by {', '.join(map(draft.shown, keys))}.", changes_meaning=True)
    return None
