"""The work done once for a design: sort the rows, list the links, and find the pattern of the factor."""

from dispersio.compiled.jit import Callback, inlined, routine
from dispersio.compiled.memory import Indices, Reals, indices_at, reals_at, shifted
from dispersio.engine.state import (
    BY_RUNS,
    CODES,
    COUNT,
    DIAGONAL,
    GAPS,
    LEVELS,
    LINKS,
    PAIR_COLUMNS,
    START,
    TERM,
    TERM_COLUMNS,
    TERM_WIDTH,
    State,
    link_count,
    slot_at,
)

LARGEST_FACTOR = 2**28  # entries; the factor and its inverse then take 5 GB
_LONG_RUN = 6
_DENSE_SHARE = 0.25


@routine
def _sort_by(codes: Indices, rows: int, levels: int, starts: Indices, order: Indices) -> None:
    for level in range(levels + 1):
        starts[level] = 0
    for i in range(rows):
        starts[codes[i] + 1] += 1
    for level in range(levels):
        starts[level + 1] += starts[level]
    for i in range(rows):
        order[starts[codes[i]]] = i
        starts[codes[i]] += 1


@inlined
def _pair_number(first: int, second: int) -> int:
    return second * (second + 1) // 2 + first


@Callback
def find_links(s: State, work: Indices) -> None:
    """Fill `order`, the tables of pairs and `entry_count`. `work` has room for 4 rows + 2 numbers."""
    n = s.rows
    starts, by_level, last_seen, last_link = (
        work,
        shifted(work, n + 2),
        shifted(work, 2 * n + 2),
        shifted(work, 3 * n + 2),
    )
    leader = 0  # the finest term whose levels hold several rows
    while leader < s.term_count - 1 and s.terms[leader * TERM_COLUMNS + CODES] == 0:
        leader += 1
    term = shifted(s.terms, leader * TERM_COLUMNS)
    if term[CODES]:
        _sort_by(indices_at(term[CODES]), n, term[LEVELS], starts, s.order)
    else:
        for i in range(n):
            s.order[i] = i

    for second in range(s.term_count):
        term = shifted(s.terms, second * TERM_COLUMNS)
        own = _pair_number(second, second)
        coarse = shifted(s.link_of, own * n)
        for i in range(n):
            coarse[i] = indices_at(term[CODES])[s.order[i]] if term[CODES] else i
        for first in range(second + 1):
            pair = _pair_number(first, second)
            link_of, levels = shifted(s.link_of, pair * n), shifted(s.link_levels, 2 * pair * n)
            fine = shifted(s.link_of, _pair_number(first, first) * n)
            _sort_by(fine, n, s.terms[first * TERM_COLUMNS + LEVELS], starts, by_level)
            for level in range(term[LEVELS]):
                last_seen[level] = -1
            links = 0
            for k in range(n):
                i = by_level[k]
                if last_seen[coarse[i]] != fine[i]:
                    last_seen[coarse[i]], last_link[coarse[i]] = fine[i], links
                    levels[links], levels[n + links] = fine[i], coarse[i]
                    links += 1
                link_of[i] = last_link[coarse[i]]
            run_end, runs, end = shifted(s.run_end, pair * n), 1, n
            for i in range(n - 1, -1, -1):
                if i < n - 1 and link_of[i] != link_of[i + 1]:
                    runs, end = runs + 1, i + 1
                run_end[i] = end
            s.pairs[pair * PAIR_COLUMNS + LINKS] = links
            s.pairs[pair * PAIR_COLUMNS + BY_RUNS] = runs * _LONG_RUN <= n

    m, entries = s.slot_count, 0
    for b in range(m):
        for a in range(b + 1):
            s.pair_of[a * m + b] = s.pair_of[b * m + a] = _pair_number(slot_at(s, a)[TERM], slot_at(s, b)[TERM])
            s.pair_start[a * m + b] = s.pair_start[b * m + a] = entries
            entries += link_count(s, a, b)
        slot_at(s, b)[DIAGONAL] = s.pair_start[b * m + b]
    s.entry_count = entries


@routine
def _list_entries(s: State, row_of: Indices, column_of: Indices) -> None:
    """The row and column in H of each link, and then of each effect's AR(1) link."""
    m = s.slot_count
    for b in range(m):
        slot = slot_at(s, b)
        for a in range(b + 1):
            first, levels = s.pair_start[a * m + b], shifted(s.link_levels, 2 * s.pair_of[a * m + b] * s.rows)
            for link in range(link_count(s, a, b)):
                column_of[first + link] = slot_at(s, a)[START] + levels[link]
                row_of[first + link] = slot[START] + levels[s.rows + link]
        for level in range(slot[COUNT] * s.serial):
            j = slot[START] + level
            row_of[s.entry_count + j] = j
            column_of[s.entry_count + j] = j - 1 if slot[GAPS] and indices_at(slot[GAPS])[level] else j


@routine
def _choose_tail(s: State) -> None:
    """Crossed terms fill the last columns. Store those as a dense square, and place every column."""
    q = s.effect_count
    tail = s.terms[LEVELS] * s.terms[TERM_WIDTH]
    while tail < q and (s.column_count[tail] < _DENSE_SHARE * (q - 1 - tail) or s.column_count[tail] < 4):
        tail += 1
    size = 0
    for j in range(tail):
        s.column_start[j] = size
        size += s.column_count[j] + 1
    for j in range(tail, q):
        s.column_start[j] = size + (j - tail) * (q - tail + 1)
        s.column_count[j] = q - 1 - j
    s.tail, s.factor_size = tail, size + (q - tail) * (q - tail)


@Callback
def find_pattern(s: State, work: Indices) -> None:
    """Walk the elimination tree. With `factor_rows` unset it sizes the factor; called again, it fills the pattern.

    `work` has room for 3 entries + 4 effects + 1 numbers, and is kept between the two calls.
    """
    q, entries = s.effect_count, s.entry_count + s.serial * s.effect_count
    row_of, column_of, by_row = work, shifted(work, entries), shifted(work, 2 * entries)
    parent = shifted(work, 3 * entries)
    visited, filled, row_end = shifted(parent, q), shifted(parent, 2 * q), shifted(parent, 3 * q)
    sizing = s.factor_size == 0
    if sizing:
        _list_entries(s, row_of, column_of)
        _sort_by(row_of, entries, q, row_end, by_row)
    size, first = 0, 0
    for k in range(q):
        parent[k], visited[k], filled[k] = -1, k, 0
        for e in range(first, row_end[k]):
            j = column_of[by_row[e]]
            while visited[j] != k:
                visited[j] = k
                filled[j] += 1
                size += 1
                if not sizing:
                    s.factor_rows[s.column_start[j] + filled[j]] = k
                if parent[j] < 0:
                    parent[j] = k
                j = parent[j]
            if not sizing:
                j = column_of[by_row[e]]
                s.position[by_row[e]] = s.column_start[j] + (k - j if j >= s.tail else filled[j])
        first = row_end[k]
        if size > LARGEST_FACTOR:
            s.factor_size = size
            return
    if sizing:
        for j in range(q):
            s.column_count[j] = filled[j]
        _choose_tail(s)
    else:
        for j in range(s.tail, q):
            for k in range(j, q):
                s.factor_rows[s.column_start[j] + k - j] = k


@inlined
def _take(cursor: Reals, count: int) -> tuple[Reals, Reals]:
    return cursor, shifted(cursor, count)


def space_needed(rows: int, q: int, entries: int, factor: int, slots: int, parameters: int, fixed: int) -> int:
    """The numbers that `divide_space` hands out."""
    by_rows = 6 * rows if q else 0
    return by_rows + (10 + fixed) * q + 2 * (entries + factor + slots**2) + 7 * parameters + 5 * parameters**2


@Callback
def divide_space(s: State, location: int) -> None:
    cursor = reals_at(location)
    p, q, m = s.parameter_count, s.effect_count, s.slot_count
    s.parameters, cursor = _take(cursor, p)
    s.gradient, cursor = _take(cursor, p)
    s.pinned, cursor = _take(cursor, p)
    s.vector_work, cursor = _take(cursor, 4 * p)
    s.covariance, cursor = _take(cursor, p * p)
    s.information, cursor = _take(cursor, p * p)
    s.square_work, cursor = _take(cursor, 3 * p * p)
    s.loading, cursor = _take(cursor, m * m)
    s.loading_gradient, cursor = _take(cursor, m * m)
    s.modes, cursor = _take(cursor, q)
    s.accepted_modes, cursor = _take(cursor, q)
    s.effects, cursor = _take(cursor, q)
    s.score, cursor = _take(cursor, q)
    s.step, cursor = _take(cursor, q)
    s.pull, cursor = _take(cursor, q)
    s.level_work, cursor = _take(cursor, q)
    s.level_gradient, cursor = _take(cursor, q)
    s.prior_diagonal, cursor = _take(cursor, q)
    s.prior_link, cursor = _take(cursor, q)
    s.curvature, cursor = _take(cursor, s.entry_count)
    s.leverage, cursor = _take(cursor, s.entry_count)
    s.factor, cursor = _take(cursor, s.factor_size)
    s.inverse, cursor = _take(cursor, s.factor_size)
    s.crossed, cursor = _take(cursor, s.fixed_count * q)
    s.fixed_part, s.row_gradient = _take(cursor, 2 * s.rows)
