import pytest

from meadow_tui.render.sql_layout import formatted

LAID_OUT = """\
with paid as (
  select customer_id,
    sum(total) over (order by day) running,
    case when a and b then 1 end
  from orders
  where day between 1 and 2
    and note is distinct from 'from  x'
)
select count(*)
from paid
left outer join customers c on c.id = customer_id
order by 1;"""


def test_only_the_space_between_words_changes():
    in_a_line = " ".join(line.strip() for line in LAID_OUT.splitlines())
    assert formatted(in_a_line, "duckdb") == formatted(LAID_OUT, "duckdb") == LAID_OUT


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 -- from here\n + 2",
        "SELECT 'a'\n'b'",
        "SELECT 'never closed FROM t",
        "SELECT $$ a  FROM b $$",
        ")) (",
        "",
    ],
)
def test_what_a_line_break_could_alter_is_left(sql):
    assert formatted(sql, "postgres") == sql
