"""Find the rows that sum up other rows. Arithmetic is the evidence, and a label lowers the bar."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from meadow_data.files.layout.body import Body
from meadow_data.files.layout.labels import Claim, claim_of, names_a_difference
from meadow_data.files.layout.outline import children_by_indent, children_by_prefix
from meadow_data.files.layout.sums import (
    Fit,
    best_run,
    best_subset,
    closeness,
    fit_of,
    is_mean,
    share_exceeded,
)
from meadow_data.files.types.cells import is_value

# Evidence is in bits. Each try costs some, and these are what must be left over.
SURE = 7
_WITH_A_LABEL = 2
_IN_A_REPORT = 3
_LONGEST_RUN = 300
_LONGEST_LABELLED_RUN = 20_000
_ROWS_IN_A_SUBSET = 13
_ROWS_OF_A_REPORT = 300
_ROWS_OF_A_LIST = 30
_GROUPS_TRIED = 20
_MOST = 0.6


class TotalFinder:
    """Finds a table's totals. `data` and `stated` are rows whose kind the user has given."""

    def __init__(
        self, body: Body, data: Collection[int], stated: Collection[int], has_titles: bool
    ) -> None:
        self._body = body
        self._rows = body.with_figures
        self._claims = {row: self._claim_of(row) for row in self._rows if row not in data}
        self._claims |= dict.fromkeys(stated, Claim.TOTAL)
        self._stated = stated
        self._column_count = body.figures.shape[1]
        self._labelled_count = sum(map(self._is_labelled, self._rows))
        self._is_like_a_report = has_titles or self._labelled_count > 0
        self._label_counts = Counter(map(body.label, self._rows))
        self.parts: dict[int, tuple[int, ...]] = {}
        """Each total, with the rows that it sums up, as far as those are known."""
        self.split_again: set[int] = set()
        """The totals whose parts are followed by other parts of the same whole."""
        self.unproved: set[int] = set()
        """The rows that may be totals, on evidence too weak to set them aside."""
        self.wrong: dict[int, tuple[int, ...]] = {}
        """The rows that are labelled as totals, with the parts that do not add up to them."""
        self._covered: set[int] = set()

    def find(self) -> None:
        self._find_by_other_columns()
        self._find_by_outline()
        self._find_nameless()
        self._find_runs()
        if not self.parts:
            self._find_a_whole_tree()
        for _ in range(3):
            before = len(self.parts)
            self._find_subsets()
            self._find_by_label()
            if len(self.parts) == before:
                break
            self._find_runs()
        self._find_statistics()
        self._find_unproved()

    def outermost(self, totals: Sequence[int]) -> list[int]:
        """Return those of the totals that are no part of another."""
        return [row for row in totals if row not in self._covered]

    def _claim_of(self, row: int) -> Claim:
        claims = {claim_of(text) for text in (self._body.label(row), *self._body.texts(row)[:8])}
        ranked = (Claim.TOTAL, Claim.MAY_BE_TOTAL, Claim.STATISTIC)
        return next((claim for claim in ranked if claim in claims), Claim.NOTHING)

    def _is_labelled(self, row: int) -> bool:
        return self._claims.get(row) in (Claim.TOTAL, Claim.MAY_BE_TOTAL)

    @property
    def _search_depth(self) -> int:
        """How many rows from each end are tried with no label. A plain list gets only a glance."""
        return _ROWS_OF_A_REPORT if self._is_like_a_report or self.parts else _ROWS_OF_A_LIST

    @property
    def _open_rows(self) -> list[int]:
        """The rows that are not yet known to be a part of some total."""
        return [row for row in self._rows if row not in self._covered]

    def _add(self, total: int, parts: Sequence[int]) -> None:
        if self.parts.get(total):
            self.split_again.add(total)
        self.parts[total] = (*self.parts.get(total, ()), *parts)
        self._covered.update(parts)

    def _is_proved(self, total: int, fit: Fit, cost: float) -> bool:
        """Return whether the fit is good enough, after `cost` bits for all that was tried."""
        if total not in self._claims or not fit.parts:
            return False
        if self._claims[total] is Claim.TOTAL and fit.near_share >= _MOST and cost < 16:
            return fit.bits >= _WITH_A_LABEL or not self._body.is_dated(total)
        if self._is_labelled(total):
            is_near = fit.near_share >= _MOST and len(fit.parts) > 2 and self._column_count > 1
            return is_near or fit.bits >= _WITH_A_LABEL + max(0, cost - math.log2(len(self._rows)))
        if self._looks_like_a_record(total, fit):
            return False
        return fit.bits >= cost + (_IN_A_REPORT if len(self.parts) > 1 else SURE)

    def _looks_like_a_record(self, row: int, fit: Fit) -> bool:
        """A payment may be the sum of the invoices before it, and is still a row of data."""
        body = self._body
        if body.is_dated(row):
            return True
        if fit.telling > 1 or not body.texts(row):
            return False
        is_repeated = self._label_counts[body.label(row)] > 1
        return is_repeated or len(body.texts(row)) > 2

    def _find_by_other_columns(self) -> None:
        """Find totals such as `2024, All, Men`, of the rows that differ only in that one cell."""
        body = self._body
        for column in body.label_columns[:8] if len(body.label_columns) > 1 else ():
            others = [other for other in body.label_columns if other != column]
            siblings: dict[tuple[str, ...], list[int]] = defaultdict(list)
            for row in self._rows:
                siblings[tuple(body.rows[row][other] for other in others)].append(row)
            groups = [group for group in siblings.values() if len(group) > 2]
            if len(groups) < 2:
                continue
            largest = max(groups[0], key=lambda row: abs(body.figures[row]).sum())
            members = {body.rows[row][column] for row in groups[0] if self._is_labelled(row)}
            labelled = {one for one in members if claim_of(one) is not Claim.NOTHING}
            for member in sorted({*labelled, body.rows[largest][column]}):
                if self._sums_its_groups(groups, column, member):
                    self._add_member(siblings.values(), column, member)

    def _sums_its_groups(self, groups: Sequence[list[int]], column: int, member: str) -> bool:
        """Return whether, in most groups, the one row with this cell is the sum of the others."""
        fits = []
        for group in groups[:_GROUPS_TRIED]:
            own = [row for row in group if self._body.rows[row][column] == member]
            if len(own) == 1 and own[0] in self._claims:
                fits.append(fit_of(self._body, own[0], [row for row in group if row != own[0]]))
        fitting = [fit for fit in fits if fit.near_share >= _MOST]
        is_labelled = claim_of(member) is not Claim.NOTHING
        is_sure = is_labelled or sum(fit.bits for fit in fitting) >= 2 * SURE
        return len(fitting) > max(1, len(fits) / 2) and is_sure

    def _add_member(self, groups: Iterable[list[int]], column: int, member: str) -> None:
        is_labelled = claim_of(member) is not Claim.NOTHING
        for group in groups:
            for row in group:
                if self._body.rows[row][column] != member or row not in self._claims:
                    continue
                # In a journal, each day's payment is the sum of that day's other lines.
                if self._body.is_dated(row) and not is_labelled:
                    self.unproved.add(row)
                else:
                    self.parts.setdefault(row, ())
                    self._covered.update(other for other in group if other != row)

    def _find_nameless(self) -> None:
        """Take the rows that lack a label which the others have, if each sums those above it."""
        body = self._body
        for column in body.label_columns[:8]:
            nameless = [row for row in self._rows if not body.rows[row][column]]
            is_free = not any(row in self.parts or self._is_labelled(row) for row in nameless)
            if is_free and 0 < len(nameless) < len(self._rows) / 2:
                self._add_if_all_are_sums(nameless)

    def _add_if_all_are_sums(self, nameless: list[int]) -> None:
        body = self._body
        named = sorted({row for row in self._rows if not self._is_labelled(row)} - {*nameless})
        if len(nameless) == 1 and body.texts(nameless[0]):
            return  # One record that lacks a cell is nothing unusual.
        found = {}
        for previous, row in pairwise([-1, *nameless]):
            every = named[: bisect_left(named, row)]
            block = every[bisect_left(every, previous) :]
            fits = (fit_of(body, row, parts) for parts in (block, every) if len(parts) > 1)
            fit = next((fit for fit in fits if fit.matched and fit.near_share >= _MOST), None)
            if fit is None or row not in self._claims:
                return
            found[row] = fit.parts
        for row, parts in found.items():
            self._add(row, parts)

    def _find_by_outline(self) -> None:
        """Find totals of the rows that are set in below them, or whose labels extend theirs."""
        body = self._body
        fits = [(total, fit_of(body, total, parts)) for total, parts in children_by_indent(body)]
        for total, parts in children_by_prefix(body):
            fit = fit_of(body, total, parts)
            if fit.bits >= _IN_A_REPORT + 2:
                fits.append((total, fit))
        for total, fit in fits:
            parts = list(fit.parts)
            is_near = fit.near_share >= _MOST and len(parts) > 1 and self._column_count > 2
            is_proved = fit.bits >= _WITH_A_LABEL or is_near
            is_free = total in self._claims and total not in self.parts
            if is_free and is_proved and not body.is_dated(total):
                self._add(total, parts)

    def _find_runs(self) -> None:
        """Find totals of the rows just above or below, from the innermost outward."""
        for _ in range(4):
            before = len(self._covered)
            for is_below in (True, False):
                rows = self._open_rows
                self._scan(rows if is_below else rows[::-1], is_below)
            if len(self._covered) == before:
                return

    def _scan(self, rows: list[int], is_below: bool) -> None:
        """Test each row against those before it in this order."""
        passed: list[int] = []
        for position, row in enumerate(rows):
            is_last = position == len(rows) - 1
            is_worth_trying = position < self._search_depth or len(self.parts) > 1 or is_last
            while self._is_labelled(row) or is_worth_trying:
                fit, cost = self._run_before(row, passed, is_last)
                if not self._is_proved(row, fit, cost):
                    self._take_if_it_repeats(row, passed)
                    break
                if self._stands_alone(row, fit, cost):
                    self.unproved.add(row)
                    break
                del passed[-len(fit.parts) :]
                if not is_below and self._ends_in_a_difference(row, fit):
                    self.parts.setdefault(fit.parts[-1], ())
                    passed += fit.parts[::-1]
                    break
                if not is_below and min(self.parts.get(row) or [row]) < row:
                    # It closes its own parts, as a balance sheet's assets do.
                    self.split_again.add(row)
                    passed += fit.parts[::-1]
                    break
                self._add(row, fit.parts)
                if is_below:
                    break
            passed.append(row)

    def _stands_alone(self, row: int, fit: Fit, cost: float) -> bool:
        """In a plain list, one column's sum with no label may be a bundle's price, or chance."""
        is_of_every_row = cost <= 1
        has_support = self._is_labelled(row) or self._is_like_a_report or bool(self.parts)
        return fit.telling < 2 and not (has_support or is_of_every_row)

    def _take_if_it_repeats(self, row: int, passed: list[int]) -> None:
        """Take a labelled total of a group with one row, which has that row's very figures."""
        figures = self._body.figures
        if not (passed and self._is_labelled(row)) or self.parts.get(row):
            return
        is_telling = self._labelled_count > 1 or (figures[row] != 0).sum() > 1
        is_same = (figures[row] == figures[passed[-1]])[self._body.is_present[row]].all()
        if is_telling and is_same and figures[row].any():
            self._add(row, [passed.pop()])

    def _run_before(self, row: int, passed: list[int], is_last: bool) -> tuple[Fit, float]:
        """Return the best run of the rows just passed, and the bits that the search costs."""
        if is_last and len(passed) > 2:
            whole = fit_of(self._body, row, passed[::-1])
            if self._is_proved(row, whole, 1):
                return whole, 1
        is_smaller = share_exceeded(self._body, row, passed[-1:], together=False) < 0.25
        follows_a_total = bool(passed) and passed[-1] in self.parts
        if is_smaller and not (self._is_labelled(row) or follows_a_total):
            return Fit(), 0
        longest = _LONGEST_LABELLED_RUN if self._is_labelled(row) else _LONGEST_RUN
        fit = best_run(self._body, row, passed[: -longest - 1 : -1])
        # A run that reaches back to the last total, or to the start, took no search.
        start = len(passed) - len(fit.parts)
        is_a_block = start == 0 or passed[start - 1] in self.parts
        lengths_tried = 1 if is_a_block and self._is_labelled(row) else max(1, len(fit.parts))
        return fit, math.log2(len(self._rows) * lengths_tried)

    def _ends_in_a_difference(self, row: int, fit: Fit) -> bool:
        """Revenue is the sum of costs and profit, but it is the profit that is worked out."""
        is_own_total = self._is_labelled(row) and row not in self.parts
        return not is_own_total and names_a_difference(self._body.label(fit.parts[-1]))

    def _find_a_whole_tree(self) -> None:
        """Take sums that are each too weak alone, if together they account for every row."""
        body = self._body
        if len(self._rows) > _ROWS_OF_A_LIST:
            return
        for rows in (self._rows, self._rows[::-1]):
            passed: list[int] = []
            fits: dict[int, Fit] = {}
            for row in rows:
                fit = best_run(body, row, passed[::-1])
                is_exact = fit.bits >= 1 and fit.near_share >= _MOST
                if is_exact and row in self._claims and not self._looks_like_a_record(row, fit):
                    fits[row] = fit
                    del passed[-len(fit.parts) :]
                passed.append(row)
            is_whole = all(row in fits or not body.figures[row].any() for row in passed)
            bits = sum(fit.bits for fit in fits.values())
            if len(fits) > 1 and is_whole and bits >= SURE - 1:
                for row, fit in fits.items():
                    self._add(row, fit.parts)
                return

    def _find_subsets(self) -> None:
        """Find totals whose parts have other rows between them. That needs several columns."""
        body = self._body
        if self._column_count < 2 or len(self._rows) > self._search_depth:
            return
        for total in self._rows[::-1]:
            if self.parts.get(total) or total not in self._claims:
                continue
            for candidates in self._subset_candidates(total):
                fit = best_subset(body, total, candidates)
                cost = len(candidates) + math.log2(len(self._rows))
                is_strong = fit.telling > 1 and fit.strongest >= SURE - 2 and fit.bits >= cost
                if not (is_strong and self._is_proved(total, fit, cost)):
                    continue
                if total < min(fit.parts) and self._ends_in_a_difference(total, fit):
                    self.parts.setdefault(fit.parts[-1], ())
                else:
                    self._add(total, fit.parts)
                break

    def _subset_candidates(self, total: int) -> Iterator[list[int]]:
        """Yield the nearest smaller rows below the row, then those above, then those around it."""
        body = self._body
        sizes = abs(body.figures)
        is_smaller = (sizes <= sizes[total])[:, sizes[total] > 0].sum(axis=1)
        least = 0.5 * (sizes[total] > 0).sum()
        smaller = [row for row in self._rows if row != total and is_smaller[row] >= least]
        is_small_table = len(self._rows) <= _ROWS_IN_A_SUBSET + 1
        free = [row for row in smaller if row not in self._covered]
        yield [row for row in free if row > total][:_ROWS_IN_A_SUBSET]
        if self.parts or self._is_labelled(total):
            yield [row for row in free if row < total][-_ROWS_IN_A_SUBSET:]
        if is_small_table:
            yield smaller

    def _find_by_label(self) -> None:
        """Take a row that is labelled as a total, where it stands as one or outweighs the rest."""
        body = self._body
        for position, row in enumerate(self._rows):
            if row in self.parts or not self._is_labelled(row):
                continue
            above = self._block(position, -1)
            below = self._block(position, 1)
            block = max(above, below, key=lambda rows: closeness(body, row, rows))
            is_at_an_end = not (above and below)
            outweighs = share_exceeded(body, row, block, together=True) >= _MOST
            if row in self._stated or body.is_dated(row):
                is_total = row in self._stated
            elif self._claims[row] is Claim.TOTAL:
                is_total = is_at_an_end or outweighs
            else:
                is_telling = len(block) > 1 and (self._column_count > 1 or bool(self.parts))
                is_telling &= closeness(body, row, block) > (0.3 if is_at_an_end else 0.9)
                is_total = (outweighs and is_telling) or self._repeats_a_total(row)
            if is_total:
                is_close = closeness(body, row, block) > 0.8
                self._add(row, block if is_close else ())
                if is_close and len(block) > 1 and not fit_of(body, row, block).matched:
                    self.wrong[row] = tuple(block)

    def _block(self, position: int, direction: int) -> list[int]:
        """Return the open rows next to a row, as far as a heading or a row labelled as a total."""
        rows = self._rows
        block: list[int] = []
        while 0 <= (following := position + direction) < len(rows):
            has_heading_between = abs(rows[following] - rows[position]) > 1
            if (has_heading_between and block) or self._claims.get(rows[following]) is Claim.TOTAL:
                break
            if rows[following] not in self._covered:
                block.append(rows[following])
            position = following
        return block

    def _repeats_a_total(self, row: int) -> bool:
        figures = self._body.figures
        return figures[row].any() and any((figures[row] == figures[t]).all() for t in self.parts)

    def _find_statistics(self) -> None:
        """Find rows such as "Average", if they are the mean or stand with a total at the end."""
        data = [row for row in self._rows if self._claims.get(row, Claim.NOTHING) is Claim.NOTHING]
        data = [row for row in data if row not in self.parts]
        statistics = [row for row in self._rows if self._claims.get(row) is Claim.STATISTIC]
        outside = [row for row in statistics if data and not data[0] < row < data[-1]]
        has_proof = any(is_mean(self._body, row, data) for row in outside)
        for row in outside:
            follows_a_total = any(data[-1] < total < row for total in self.parts)
            if has_proof or follows_a_total or len(outside) > 1:
                self.parts[row] = ()

    def _find_unproved(self) -> None:
        """Note the rows that are kept although they look like totals."""
        body = self._body
        self.unproved -= self.parts.keys()
        rows = [row for row in self._open_rows if row not in self.parts]
        for position, row in enumerate(self._rows):
            is_a_record = body.is_dated(row) and row != self._rows[-1]
            if row in self.parts or is_a_record or not self._is_labelled(row):
                continue
            blocks = (self._block(position, -1), self._block(position, 1))
            together = self._column_count < 3
            shares = (share_exceeded(body, row, b, together) for b in blocks if len(b) > 1)
            leads_the_table = position == 0 and self._column_count > 2
            if self._claims[row] is Claim.TOTAL or leads_the_table or max(shares, default=0) == 1:
                self.unproved.add(row)
        for row in {*rows[:1], *rows[-1:]} & self._claims.keys():
            others = [other for other in rows if other != row]
            is_named = not is_value(body.label(row)) and not body.is_dated(row)
            # Such as a statement's closing balance, whose only words stand where the dates do.
            is_in_place_of_a_date = is_named and body.texts(row) == body.rows[row][:1]
            if (
                is_in_place_of_a_date
                and others[1:]
                and all(map(body.is_dated, others[1:-1] or others))
            ):
                self.unproved.add(row)
            if len(others) > 2 and is_named:
                fit = fit_of(body, row, others)
                is_near = fit.near_share >= _MOST and len(others) > 4 and self._column_count > 1
                if is_near or fit.bits >= _IN_A_REPORT:
                    self.unproved.add(row)
