"""Tables and columns that the question names and the query lacks, and the other way round."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from sqlglot import exp

from meadow_data.knowledge.context.mentions import Mention, unused
from meadow_data.question.fit import Fit, Mismatch
from meadow_data.sql.scopes import Source, own
from meadow_data.sql.shapes import aggregates, conjuncts
from meadow_data.support.words import FILLER_WORDS, name_words, word_set

_ENDS_THE_WANTED = word_set(
    "of for with who whose that which where when in from by have has are is do did"
)
_NAMES_NOTHING = word_set("ref has in of to by id link map")


def unused_name(fit: Fit) -> Iterator[Mismatch]:
    for mention in unused(fit.mentions, fit.tree):
        yield Mismatch("likely", f"The question names {mention.sql}, which the query does not use.")


def unshown_column(fit: Fit) -> Iterator[Mismatch]:
    """The question opens by listing what it wants to see, and one of those is not in the result."""
    select = fit.select
    if select is None or select.is_star or not fit.question.is_english or aggregates(select):
        return
    wanted = _wanted_words(fit)
    shown = [set(name_words(c.name)) for node in select.selects for c in node.find_all(exp.Column)]
    for mention in fit.mentions:
        words = set(name_words(mention.column))
        own_words = mention.words - set(name_words(mention.table.bare_name))
        sources = [s for s in fit.scopes.sources(select) if s.table is mention.table]
        if not (mention.column and own_words and own_words <= wanted and len(sources) == 1):
            continue
        needed = words if own_words == {"id"} else own_words
        if not needed <= set(fit.question.words) or (
            needed > own_words and _shows_an_id(fit, shown)
        ):
            continue
        if not any(needed <= other or "".join(words) in other for other in shown):
            said = f"The question asks for {mention.sql}, which the result does not show."
            yield Mismatch("likely", said, partial(_show, fit, sources[0], mention))


def _shows_an_id(fit: Fit, shown: list[set[str]]) -> bool:
    """Whether the result has the id of the thing that the question asks about first."""
    tables = (set(name_words(m.table.bare_name)) for m in fit.mentions if not m.column)
    first = min(tables, key=lambda words: min(map(fit.question.place_of, words)), default=set())
    return any(words in ({"id"}, {"id", *first}) for words in shown)


def _wanted_words(fit: Fit) -> set[str]:
    words = fit.question.words
    if not fit.question.says(r"^\W*(?:what (?:is|are)|show|list|find|return|give)"):
        return set()
    start = next((place for place, word in enumerate(words) if word not in FILLER_WORDS), 0)
    return set(takewhile(lambda word: word not in _ENDS_THE_WANTED, words[start:]))


def _show(fit: Fit, source: Source, mention: Mention) -> str:
    source.select.select(fit.draft.column(source, mention.column), copy=False)
    return f"Also showed {mention.sql}, which the question asks for."


def swapped_column(fit: Fit) -> Iterator[Mismatch]:
    """One column is named and unused, and one of its kind is used though nothing asks for it."""
    select = fit.select
    if select is None or not fit.question.is_whole or fit.unexplained(fit.tables):
        return
    sources = {source.name: source for source in fit.scopes.sources(select)}
    missing = [m for m in unused(fit.mentions, fit.tree) if m.column and m.table.name in sources]
    strays = [column for column in own(select, exp.Column) if _is_stray(fit, column)]
    origins = {origin for column in strays if (origin := fit.scopes.origin(column))}
    if len(missing) != 1 or len(origins) != 1:
        return
    [mention], [origin] = missing, origins
    source = sources[mention.table.name]
    profiles = map(fit.draft.profile, (origin, fit.scopes.origin_in(source, mention.column)))
    if len({profile and profile.kind in ("integer", "number") for profile in profiles}) == 1:
        said = f"The question names {mention.sql}, and the query has {origin} in its place."
        yield Mismatch("likely", said, partial(_swap, fit, strays, source, mention))


def _is_stray(fit: Fit, column: exp.Column) -> bool:
    origin = fit.scopes.origin(column)
    if origin is None or column.find_ancestor(exp.Join, exp.Count, exp.Predicate):
        return False
    words = set(name_words(column.name)) - set(name_words(origin.table.name))
    # A name or a key is how a thing is shown or told apart, even if nobody asks for it.
    is_label = not words.isdisjoint(("name", "title", "id")) or not words
    return not all(map(fit.is_said, words)) and not (is_label and not fit.question.says("each"))


def _swap(fit: Fit, strays: list[exp.Column], source: Source, mention: Mention) -> str:
    before = strays[0].name
    for column in strays:
        if (named := column.find_ancestor(exp.Alias)) and not _is_referred_to(fit, named.alias):
            named.replace(named.this)
        column.replace(fit.draft.column(source, mention.column))
    return f"Used {mention.sql}, which the question names, in place of {before}."


def _is_referred_to(fit: Fit, alias: str) -> bool:
    return any(
        not c.table and c.name.lower() == alias.lower() for c in fit.tree.find_all(exp.Column)
    )


def idle_table(fit: Fit) -> Iterator[Mismatch]:
    """It is joined at one end and gives nothing, so it can only repeat rows or lose them."""
    if not fit.question.is_english or fit.question.is_partial:
        return
    for select in fit.scopes.selects:
        sources = fit.scopes.sources(select)
        for source in sources if len(sources) > 1 and not select.is_star else ():
            others = [other.table for other in sources if other is not source and other.table]
            link = only_link(fit, source)
            if source.table is None or link is None or len(others) < len(sources) - 1:
                continue
            taken = {word for table in others for word in name_words(table.bare_name)}
            words = set(name_words(source.table.bare_name)) - taken - _NAMES_NOTHING
            if any(map(fit.is_said, words)):
                continue
            said = f"The query joins {source.name}, which the question does not name."
            # A word that nothing else explains, as in "singers who performed", may stand for it.
            is_needless = not fit.unexplained(others) or (bool(words) and len(others) > 1)
            is_needless &= bool(words) or not _is_counted(source)
            if is_needless:
                yield Mismatch("likely", said, partial(drop_source, fit, source, link))


def _uses(fit: Fit, source: Source) -> list[exp.Column]:
    columns = source.select.find_all(exp.Column)
    return [column for column in columns if fit.scopes.source_of(column) is source]


def only_link(fit: Fit, source: Source) -> exp.Join | None:
    """Return the one join that uses the source, if nothing else does but a count."""
    uses = [use for use in _uses(fit, source) if not isinstance(use.parent, exp.Count)]
    clauses = {id(c): c for use in uses if (c := use.find_ancestor(exp.Join, exp.Select))}
    if len(clauses) != 1 or not isinstance(link := clauses.popitem()[1], exp.Join):
        return None
    is_own = link is source.clause or isinstance(source.clause, exp.From)
    is_first = link is source.clause or link is source.select.args["joins"][0]
    is_plain = len(conjuncts(link.args.get("on"))) == 1 and link.side in ("", "LEFT")
    return link if is_own and is_first and is_plain and link.parent is source.select else None


def _is_counted(source: Source) -> bool:
    return any(isinstance(call, exp.Count) for call in aggregates(source.select))


def drop_source(fit: Fit, source: Source, link: exp.Join) -> str:
    name = source.name
    for use in _uses(fit, source):
        if isinstance(use.parent, exp.Count):
            use.replace(exp.Star())
    if link is not source.clause:
        source.clause.set("this", link.this)
    link.pop()
    return f"Left out the join to {name}, which the question does not name."
