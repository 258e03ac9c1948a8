"""Passes a model's answer sentence by sentence, as far as the results bear each one out."""

import re
from collections.abc import Iterator, Mapping, Sequence

from meadow_data.query.results import Result
from meadow_data.summaries.claims import ClaimTester, claims_in
from meadow_data.summaries.mentions import Cell, Mention, Reading, Sentence, tables_of
from meadow_data.summaries.model import Prose
from meadow_data.summaries.outline import QueryOutline
from meadow_data.summaries.sourcing import FIGURE, Sources

_MOST_SENTENCES = 3
_MOST_CHARS = 600
_SOME_OF = re.compile(r" (out )?of (the )?\w+")
_THRESHOLD = re.compile(r"(?i)\b((more|less|fewer|greater) than|over|under|above|below) [$€£]?$")
_MARKUP = re.compile(r"[`<>|\[\]{}\\\x00-\x1f]|https?:|www\.")


class Prover:
    """Tests sentences about `results`, which are keyed by view. `sources` knows the other names."""

    def __init__(
        self, results: Mapping[str, Result], outlines: Mapping[str, QueryOutline], sources: Sources
    ) -> None:
        self._tables = tables_of(results)
        self._outlines = outlines
        self._sources = sources
        self.reason = ""
        """Why the latest sentence failed."""

    def passing(self, text: str) -> Prose | None:
        """Return the sentences before the first that fails, since a later one may rest on it."""
        passed: list[Prose | str] = []
        for sentence in [*self._sentences(text)][:_MOST_SENTENCES]:
            prose = self._proved(sentence) if len(sentence) <= _MOST_CHARS else None
            if prose is None:
                break
            passed += [" ", prose]
        return Prose.of(*passed[1:]) if passed else None

    def _sentences(self, text: str) -> Iterator[str]:
        pending = ""
        for piece, _ in self._sources.sentences_in(" ".join(text.split())):
            pending = f"{pending} {piece}".strip()
            if not piece.endswith(";"):
                yield from filter(None, [pending])
                pending = ""

    def _proved(self, text: str) -> Prose | None:
        worked_out: dict[int, Prose] = {}
        while formula := re.search(r"\{[^{}]*\}( ?%)?", text):
            figure = self._sources.trace(formula[0])
            if figure.unsourced:
                self.reason = f"{formula[0]} is not made of cells"
                return None
            worked_out[formula.start()] = figure
            text = text[: formula.start()] + figure.text + text[formula.end() :]
        sentence = Sentence(text, self._tables)
        mentions = self._mentions(sentence, worked_out)
        untraced = self._untraced(sentence, mentions)
        for claim in ClaimTester(sentence, mentions, self._outlines).failing():
            if not self._is_a_given_bound(text, claim.word):
                untraced.append(claim.word[0])
        if untraced or _MARKUP.search(text):
            self.reason = f"nothing bears out {', '.join(untraced) or 'its markup'}"
            return None
        return _cited(text, mentions)

    def _mentions(self, sentence: Sentence, worked_out: Mapping[int, Prose]) -> list[Mention]:
        """Read the figures that are cells, and then those that are worked out from others."""
        tokens = [
            token
            for token in FIGURE.finditer(sentence.text)
            if token["digits"] and not _is_in_a_name(token, sentence)
        ]
        readings = [sentence.readings_of(token, ()) for token in tokens]
        quoted = [one.cell for own in readings for one in own[:2] if one.other is None]
        mentions = []
        for token, own in zip(tokens, readings, strict=True):
            if not own or own[0].other:
                own = sentence.readings_of(token, quoted[:6])
            if not own and token.start() in worked_out:
                own = self._first_operand(worked_out[token.start()])
            mentions.append(Mention(*token.span(), own, token[0]))
        return mentions

    def _first_operand(self, figure: Prose) -> list[Reading]:
        """Return a reading that cites the formula's first cell, and that shows no direction."""
        [cited] = figure.citations
        table = next(table for table in self._tables if table.view == cited.view)
        column = next(iter([c for c in table.numbers if c.place == cited.column] or table.keys))
        cell = Cell(0, table, cited.row, column)
        return [Reading(cell, cell)]

    def _untraced(self, sentence: Sentence, mentions: Sequence[Mention]) -> list[str]:
        """Return the names, dates and figures that are in no cell, and that nobody gave."""
        text = sentence.text
        untraced = []
        for mention in reversed(mentions):
            is_counted = _SOME_OF.match(text, mention.end) and claims_in(sentence)
            is_given = self._sources.is_given(mention.text) or self._counts_rows(mention.text)
            if not (mention.readings or is_given or is_counted):
                untraced.append(mention.text)
            text = f"{text[: mention.start]}some{text[mention.end :]}"
        if claims_in(sentence):  # A claim's "three of the four" is tested with the claim.
            text = re.sub(r"(?i)\b(three|four|five|six|seven|eight) of\b", "some of", text)
        return [*untraced, *self._sources.trace(text).unsourced]

    def _counts_rows(self, figure: str) -> bool:
        """Return whether it is the number of rows, or of a key's distinct values."""
        counts = {len(table.rows) for table in self._tables if not table.result.truncated}
        counts |= {len(set(key.labels)) for table in self._tables for key in table.keys}
        return figure in {f"{count:,}" for count in counts}

    def _is_a_given_bound(self, text: str, word: re.Match[str]) -> bool:
        """Return whether it only repeats a condition of the question, as "more than 5" may."""
        bound = FIGURE.search(text, word.end())
        threshold = _THRESHOLD.search(text[: bound.start()]) if bound else None
        if not (bound and threshold and threshold.start() == word.start()):
            return False
        return self._sources.is_given(bound[0])


def _is_in_a_name(token: re.Match[str], sentence: Sentence) -> bool:
    return any(n.start <= token.start() and token.end() <= n.end for n in sentence.names)


def _cited(text: str, mentions: Sequence[Mention]) -> Prose:
    parts: list[Prose | str] = []
    position = 0
    for mention in mentions:
        is_a_year = re.fullmatch(r"(19|20)\d\d", mention.text)
        if mention.readings and not is_a_year:
            cell = mention.readings[0].cell
            cited = Prose.cited(mention.text, cell.table.view, cell.row or 0, cell.column.place)
            parts += [text[position : mention.start], cited]
            position = mention.end
    return Prose.of(*parts, text[position:])
