"""Matching a question's words to stored values, despite case, accents, plurals and typos."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from meadow_data.knowledge.profile.model import TableProfile
from meadow_data.support.words import FILLER_WORDS, is_secret, name_words, text_words

_LONGEST_VALUE_CHARS = 120
_LONGEST_PHRASE_WORDS = 10
_MOST_QUESTION_WORDS = 200
_MOST_VALUES_A_WORD = 40
_MOST_PLACES_A_VALUE = 60


class Place(NamedTuple):
    table: str
    column: str
    value: str


class ValueMatch(NamedTuple):
    phrase: str
    """The question's words."""
    strength: float
    place: Place


class ValueIndex:
    def __init__(self, profiles: Iterable[TableProfile]) -> None:
        self._places: dict[str, list[Place]] = defaultdict(list)
        self._by_word: dict[str, list[str]] = defaultdict(list)
        # A typo rarely changes both ends of a word, so this narrows the search cheaply.
        self._by_shape: dict[tuple[int, int, str], list[str]] = defaultdict(list)
        # A word that names a table or a column says nothing by being part of some value.
        self._name_words: set[str] = set()
        for table in profiles:
            self._name_words.update(
                name_words(table.name), *(name_words(c.name) for c in table.columns)
            )
            for column in table.columns:
                if column.kind == "text" and not (column.date_format or is_secret(column.name)):
                    for value in column.values:
                        if isinstance(value, str) and len(value) <= _LONGEST_VALUE_CHARS:
                            self._add(Place(table.name, column.name, value))

    def _add(self, place: Place) -> None:
        words = text_words(place.value)
        key = " ".join(words)
        if not key:
            return
        places = self._places[key]
        if not places and not key.isdigit():
            self._by_shape[len(key), 0, key[0]].append(key)
            self._by_shape[len(key), -1, key[-1]].append(key)
            for word in set(words) if len(words) > 1 else ():
                holders = self._by_word[word]
                if len(holders) <= _MOST_VALUES_A_WORD:
                    holders.append(key)
        if len(places) < _MOST_PLACES_A_VALUE:
            places.append(place)

    def holding(self, text: str) -> list[Place]:
        return self._places.get(" ".join(text_words(text)), [])

    def match(self, question: str) -> list[ValueMatch]:
        """Strongest first."""
        words = text_words(question)[:_MOST_QUESTION_WORDS]
        best: dict[str, tuple[float, str]] = {}
        for key, strength, phrase in (*self._by_phrase(words), *self._by_words(words)):
            best[key] = max(best.get(key, (0.0, "")), (strength, phrase))
        ranked = sorted(best.items(), key=lambda item: (-item[1][0], item[0]))
        return [
            ValueMatch(phrase, strength, place)
            for key, (strength, phrase) in ranked
            for place in self._places[key]
        ]

    def _by_phrase(self, words: list[str]) -> Iterator[tuple[str, float, str]]:
        for start in range(len(words)):
            for end in range(start + 1, min(len(words), start + _LONGEST_PHRASE_WORDS) + 1):
                run = words[start:end]
                phrase = " ".join(run)
                if FILLER_WORDS.issuperset(run):
                    continue
                for key in {phrase, "".join(run)} & self._places.keys():
                    # A year or a count in a question is rarely some column's code.
                    if not key.isdigit() or len(key) > 4:
                        yield key, 0.3 if key.isdigit() or len(key) < 2 else 1.0, phrase
                if len(run) <= 4 and FILLER_WORDS.isdisjoint((run[0], run[-1])):
                    yield from ((key, 0.6, phrase) for key in self._near(phrase))

    def _near(self, phrase: str) -> list[str]:
        is_a_name = self._name_words.issuperset(phrase.split())
        if len(phrase) < 5 or phrase.isdigit() or is_a_name or phrase in self._places:
            return []
        edits = 1 if len(phrase) < 8 else 2
        return [
            key
            for length in range(len(phrase) - edits, len(phrase) + edits + 1)
            for end in (0, -1)
            if (keys := self._by_shape.get((length, end, phrase[end])))
            for key, _, _ in process.extract(
                phrase, keys, scorer=OSA.distance, score_cutoff=edits, limit=3
            )
        ]

    def _by_words(self, words: list[str]) -> Iterator[tuple[str, float, str]]:
        """Values that hold a rare word of the question among others: 'Hip Hop/Rap' for hip-hop."""
        asked = set(words)
        for word in sorted(asked - FILLER_WORDS - self._name_words):
            holders = self._by_word.get(word, [])
            if len(word) > 2 and not word.isdigit() and len(holders) <= _MOST_VALUES_A_WORD:
                for key in holders:
                    parts = key.split()
                    yield key, 0.7 * sum(part in asked for part in parts) / len(parts), word
