"""A sheet's layout: totals, headings, filled cells, and the tables that stand beside its own."""

import random
from datetime import date

import pytest

from meadow_agents.memory.entry import Entry
from tests.data.files.conftest import notes, table, warnings

ACCOUNTS = """Balance sheet
Item,2023,2024
Current assets,,
Cash,412,530
Debtors,1275,1391
Total current assets,1687,1921
Fixed assets,,
Plant,3320,3105
Vans,864,702
Total fixed assets,4184,3807
Total assets,5871,5728
"""


def rows(workspace, sql):
    return workspace.run(sql).rows


def test_headings_stay_as_a_column_and_totals_can_still_be_asked_for(opened):
    workspace = opened(ACCOUNTS)
    assert table(workspace) == [
        ("Item", "2023", "2024", "section"),
        ("Cash", 412, 530, "Current assets"),
        ("Debtors", 1275, 1391, "Current assets"),
        ("Plant", 3320, 3105, "Fixed assets"),
        ("Vans", 864, 702, "Fixed assets"),
    ]
    assert rows(workspace, 'SELECT "2024" FROM t_totals') == [(1921,), (3807,), (5728,)]
    assert rows(workspace, "SELECT period, sum(value) FROM t_long GROUP BY 1 ORDER BY 1") == [
        (2023, 5871),
        (2024, 5728),
    ]
    assert rows(workspace, "SELECT text FROM t_cells WHERE line = 1") == [("Balance sheet",)]
    assert not warnings(workspace, 'SELECT sum("2024") FROM t')


def tree(chance, depth, names, is_first):
    """Return the lines of a group with no telling labels, and the sums of its leaves."""
    if depth == 0:
        figures = [chance.randint(100, 9_000) for _ in range(3)]
        return [(next(names), figures)], figures
    children = [tree(chance, depth - 1, names, is_first) for _ in range(chance.randint(2, 4))]
    figures = [sum(column) for column in zip(*(own for _, own in children), strict=True)]
    lines = [line for lines, _ in children for line in lines]
    # Published totals are rounded apart from their parts.
    total = (next(names), [figure + chance.choice((-1, 0, 0, 1)) for figure in figures])
    return ([total, *lines] if is_first else [*lines, total]), figures


def words(chance):
    while True:
        yield "".join(chance.choices("bdgkpzueo", k=7))


@pytest.mark.parametrize("seed", range(8))
def test_totals_at_any_depth_need_no_label(opened, seed):
    chance = random.Random(seed)
    lines, figures = tree(chance, 1 + seed % 3, words(chance), is_first=seed % 2 == 0)
    text = "".join(f"{name},{','.join(map(str, own))}\n" for name, own in lines)
    workspace = opened(f"name,a,b,c\n{text}")
    assert rows(workspace, "SELECT sum(a), sum(b), sum(c) FROM t") == [tuple(figures)]


@pytest.mark.parametrize(("count", "columns", "most"), [(8, 1, 9), (40, 1, 500), (150, 3, 60)])
def test_rows_that_add_up_only_by_chance_are_kept(opened, count, columns, most):
    for seed in range(4):
        chance = random.Random(seed)
        names = words(chance)
        lines = (
            ",".join([next(names), *(str(chance.randint(0, most)) for _ in range(columns))])
            for _ in range(count)
        )
        header = ",".join(["name", *"abc"[:columns]])
        workspace = opened("\n".join([header, *lines]), f"t{seed}.csv")
        assert rows(workspace, f"SELECT count(*) FROM t{seed}") == [(count,)]


def test_a_payment_of_earlier_invoices_is_a_row(opened):
    lines = "2024-01-03,Inv 1,1103.17\n2024-01-09,Inv 2,2210.42\n2024-01-11,Inv 3,95.08\n"
    workspace = opened(f"day,what,amount\n{lines}2024-02-01,Paid,3408.67\n")
    assert rows(workspace, "SELECT count(*) FROM t") == [(4,)]


def test_a_profit_is_set_aside_and_not_the_revenue_that_it_comes_from(opened):
    lines = "Revenue,98140,103577\nWages,41212,44090\nRent,17035,17811\nNet profit,39893,41676\n"
    assert rows(opened(f"line,a,b\n{lines}"), "SELECT line FROM t_totals") == [("Net profit",)]


def test_weak_evidence_keeps_the_row_with_a_doubt_that_the_user_can_settle(opened):
    text = "region,sales,shops\nNorway,2500,9\nNorth,1200,3\nSouth,800,2\nWest,500,4\n"
    sql = "SELECT sum(sales) FROM t"
    assert "'Norway' on line 2 may sum up other rows" in warnings(opened(text), sql)
    for kind, right in (("total", 2500), ("data", 5000)):
        workspace = opened(text, line_kind=f"Norway:{kind}")
        assert rows(workspace, sql) == [(right,)] and not warnings(workspace, sql)


def test_a_total_that_its_parts_do_not_come_to_is_told(opened):
    workspace = opened("item,cost\nTea,120\nMilk,345\nSugar,95\nTotal,620\n")
    assert "The total on line 5 is 620.0, but the 3 rows beside it come to 560.0" in notes(
        workspace
    )


def test_one_total_split_in_two_ways_is_not_added_up(opened):
    lines = "Adult,621\nChild,382\nTotal,1003\nNorth,714\nSouth,289\nTotal,1003\n"
    workspace = opened(f"who,trips\n{lines}")
    assert "several ways" in warnings(workspace, "SELECT sum(trips) FROM t")
    assert not warnings(workspace, "SELECT sum(trips) FROM t WHERE who IN ('Adult', 'Child')")


def test_a_date_that_is_written_once_holds_for_the_lines_below(opened):
    text = "day,entry,account,debit\n2024-03-04,J1,Rent,900\n,,Water,120\n,,Gas,7\n"
    text += "2024-04-02,J2,Ink,45\n,,Paper,30\n"
    sql = "SELECT sum(debit) FROM t WHERE month(day) = 3"
    assert rows(opened(text), sql) == [(1027,)]
    assert rows(opened(text, fill_down="day:no"), sql) == [(900,)]


def test_tables_side_by_side_are_read_apart(opened):
    text = "day,spent,,day,got\n2024-01-03,12,,2024-01-02,20\n2024-01-09,8,,2024-01-04,21\n"
    workspace = opened(f"{text},,,2024-01-08,15\n")
    assert rows(workspace, "SELECT count(*), sum(spent) FROM t") == [(2, 20)]
    assert rows(workspace, "SELECT count(*), sum(got) FROM t_2") == [(3, 56)]


def test_a_column_that_totals_the_months_is_known_and_is_not_in_the_long_table(opened):
    workspace = opened("shop,Jan-24,Feb-24,Sum\nNorth,10,20,30\nSouth,5,6,11\n")
    assert (
        workspace.schema["t"].column("Sum").comment == "the total of the columns Jan-24 to Feb-24"
    )
    assert table(workspace, "t_long")[:2] == [
        ("shop", "period", "value"),
        ("North", date(2024, 1, 1), 10),
    ]


def test_cents_cancel_exactly(opened):
    workspace = opened("id,v\n1,0.10\n1,0.20\n1,-0.30\n")
    assert rows(workspace, "SELECT sum(v) = 0 FROM t") == [(True,)]


def test_raw_cells_are_masked_if_a_column_is(opened):
    workspace = opened("name,password,n\nAnn,hunter2,4\nBo,swordfish,5\n")
    sql = "SELECT line, text FROM t_cells"
    result, masker = workspace.run(sql), workspace.knowledge.masker
    shown = [masker.row(row, masker.labels(sql, result)) for row in result.rows]
    assert "hunter2" in str(result.rows) and "hunter2" not in str(shown) and shown[0][0] == 1


def stored(workspace, sql):
    return Entry("Then?", sql, format=2).migrated(workspace).sql


def test_a_stored_query_that_named_a_total_keeps_its_rows(opened):
    workspace = opened(ACCOUNTS)
    sql = stored(workspace, "SELECT \"2024\" FROM t WHERE Item = 'Total assets'")
    assert rows(workspace, sql) == [(5728,)] and not workspace.check(sql)


def test_a_stored_query_that_counted_totals_says_that_it_no_longer_does(opened):
    workspace = opened(ACCOUNTS)
    sql = stored(workspace, 'SELECT sum("2024") FROM t')
    [finding] = workspace.check(sql)
    assert rows(workspace, sql) == [(5728,)] and "its result has changed" in finding.message


def test_a_stored_query_that_relied_on_utc_keeps_its_rows(opened):
    workspace = opened("sold,n\n2025-01-31 10:15:00 -0800,4\n2025-01-31 21:05:00 -0800,6\n")
    result = workspace.run(
        stored(workspace, "SELECT sold, day(sold_local) FROM t WHERE day(sold) = 1")
    )
    assert (result.columns[0], result.rows[0][0].hour, result.rows[0][1]) == ("sold", 5, 31)


def groups(size):
    lines = []
    for number, region in enumerate(("East", "West", "North")):
        amounts = [101 + (number + 7) * item % 977 for item in range(size)]
        lines += [f"{region},i{item},{amount}" for item, amount in enumerate(amounts)]
        lines.append(f"{region} Total,,{sum(amounts)}")
    return " / ".join(["region,item,v", *lines])


KEPT = {
    "large groups": (groups(450), 1350),
    "large groups in a long table": (groups(5_000), 15_000),
    "a group of one": (
        "r,p,u,v / East,Ann,1234,1411 / East,Bob,2337,2109 / East Total,,3571,3520 / "
        "North,Di,812,933 / North Total,,812,933 / Grand Total,,4383,4453",
        3,
    ),
    "a chance sum in a price list": (
        "i,v / Lamp,45.99 / Desk,120.25 / Chair,79.75 / Sofa,200.00 / Rug,61.10 / Mat,12.00",
        6,
    ),
    "a payee called Total": (
        "d,p,v / 2024-01-02,Tesco,45.20 / 2024-01-03,TOTAL,60.00 / 2024-01-05,Aldi,21.35",
        3,
    ),
    "a result of signed totals": (
        "a,u,v / Sales,12345,13100 / Other,1200,950 / Total income,13545,14050 / "
        "Wages,-8000,-8100 / Rent,-1500,-1510 / Total costs,-9500,-9610 / Left,4045,4440",
        4,
    ),
    "a member that is the whole": (
        "year,sex,v / 2021,Male,1203 / 2021,Female,1311 / 2021,Persons,2514 / 2022,Male,2207 / "
        "2022,Female,2140 / 2022,Persons,4347 / 2023,Male,931 / 2023,Female,977 / "
        "2023,Persons,1908",
        6,
    ),
    "subtotals that only lack a date": (
        "who,day,v / Ann,2024-01-01,8 / Ann,2024-01-02,7.5 / Ann,,15.5 / Bob,2024-01-01,6 / "
        "Bob,2024-01-02,8 / Bob,,14",
        4,
    ),
    "an odd cell in the first row": ("i,u,v / Cash,#REF!,530.25 / Vans,864.40,702.10 / Ink,3,4", 3),
    "wide digits": (
        "i,u,v / a,４１２,５３０ / b,１２７５,１３９１ / c,９７,６４ / d,１７８４,１９８５",
        3,
    ),
    "absent pupils": ("Results / who,u,v / Ann,71,64 / Bob,, / Cy,88,59 / Ed,, / Flo,91,83", 5),
    "an average and the extremes": (
        "who,v / Ann,71 / Bob,88 / Cy,55 / Di,90 / Class average,76 / Highest,90 / Lowest,55",
        4,
    ),
}


@pytest.mark.parametrize(("lines", "count"), KEPT.values(), ids=KEPT)
def test_just_the_rows_of_data_are_kept(opened, lines, count):
    assert rows(opened(lines.replace(" / ", "\n")), "SELECT count(*) FROM t") == [(count,)]


def test_a_month_that_comes_twice_gives_no_long_table(opened):
    workspace = opened("p,Jan,Feb,Jan,Feb\nA,11,22,110,220\nB,41,52,410,520\n")
    assert workspace.schema.table("t_long") is None


def test_a_value_that_rows_share_with_a_total_is_not_taken_for_its_label(opened):
    lines = "North,M,1203\nNorth,F,1311\nNorth,Both,2514\nSouth,M,2207\nSouth,F,2140\n"
    workspace = opened(f"region,sex,v\n{lines}South,Both,4347\n")
    sql = "SELECT sum(v) FROM t WHERE region = 'North'"
    assert rows(workspace, stored(workspace, sql)) == [(2514,)] and not warnings(workspace, sql)
    assert "t_totals" in warnings(workspace, "SELECT sum(v) FROM t WHERE sex = 'Both'")


def test_headings_from_a_masked_column_are_masked_too(opened):
    workspace = opened("password,n\nhunter2:,\nx1,4\nswordfish:,\nx2,5\n")
    assert set(workspace.knowledge.masked_columns("t")) == {"password", "section"}


def test_a_journals_payments_are_kept_with_a_doubt(opened):
    lines = (
        "day,account,v / 2024-03-04,Rent,903.17 / 2024-03-04,Water,121.40 / "
        "2024-03-04,Bank,1024.57 / 2024-04-02,Ink,45.12 / 2024-04-02,Paper,30.33 / "
        "2024-04-02,Bank,75.45"
    )
    workspace = opened(lines.replace(" / ", "\n"))
    assert rows(workspace, "SELECT count(*) FROM t") == [(6,)]
    assert "may sum up other rows" in warnings(workspace, "SELECT sum(v) FROM t")


def test_an_option_on_lines_raises_no_doubt_about_a_long_plain_table(opened, monkeypatch):
    monkeypatch.setattr("meadow_data.files.layout.applying._CELLS_OF_A_REPORT", 50_000)
    workspace = opened("name,v\n" + "a,1\n" * 30_000, fill_down="no")
    assert not warnings(workspace, "SELECT sum(v) FROM t")


BOTH_SIDES = """Assets,2023,2024,Liabilities,2023,2024
Cash,412,530,Loans,900,850
Debtors,1275,1391,Creditors,300,471
Stock,50,60,Equity,537,660
Total assets,1737,1981,Total liabilities,1737,1981
"""


def test_tables_that_touch_are_split_where_their_names_begin_again(opened):
    workspace = opened(BOTH_SIDES)
    assert rows(workspace, 'SELECT count(*), sum("2024") FROM t') == [(3, 1981)]
    assert rows(workspace, "SELECT Liabilities FROM t_2") == [
        ("Loans",),
        ("Creditors",),
        ("Equity",),
    ]


def test_records_with_two_sides_stay_one_table(opened):
    workspace = opened(
        "Home,Goals,Shots,Away,Goals,Shots\nAlden,1,9,Brill,2,7\nBrill,0,3,Corby,0,5\n"
    )
    assert len(workspace.schema.tables) == 1


TOUCHING = "Staff,Hours,Van,Miles\nAnn,31,Blue,410\nBo,28,Red,95\nCy,40,,\n"


def test_the_user_says_where_tables_are(opened):
    workspace = opened(TOUCHING, table_at=["A1:B1", "t.csv:C1:D1"])
    assert table(workspace) == [("Staff", "Hours"), ("Ann", 31), ("Bo", 28), ("Cy", 40)]
    assert table(workspace, "t_2") == [("Van", "Miles"), ("Blue", 410), ("Red", 95)]
    assert not warnings(workspace, "SELECT sum(Hours) FROM t")


def test_a_figure_in_no_table_is_a_doubt(opened):
    workspace = opened(TOUCHING, table_at="A1:B1")
    assert "outside every table, on lines 2, 3" in warnings(workspace, "SELECT sum(Hours) FROM t")


def test_a_form_is_a_table_of_labels_and_values(opened):
    workspace = opened("Expense claim,,,\nName:,Ann Lee,Team:,Sales\nMiles:,410,Rate:,0.45\n")
    assert table(workspace) == [
        ("label", "value"),
        ("Name", "Ann Lee"),
        ("Team", "Sales"),
        ("Miles", "410"),
        ("Rate", "0.45"),
    ]


STATEMENT = """Account number:,77451203,
Opening balance:,"1,200.50",

Day,Payee,Amount
2024-03-01,Grocer,-20.00
2024-03-02,Garage,-45.10
2024-03-04,Wages,900.00

Closing balance:,,"2,035.40"
"""


def test_the_fields_around_a_table_can_be_asked_for_and_are_masked_by_their_labels(opened):
    workspace = opened(STATEMENT)
    sql = "SELECT label, number FROM t_form WHERE label LIKE '%balance'"
    assert rows(workspace, sql) == [("Opening balance", 1200.5), ("Closing balance", 2035.4)]
    assert "t_form" in workspace.context("opening balance").text
    for name, masked in (("t_form", ["value", "number"]), ("t_cells", ["text"])):
        sql = f"SELECT * FROM {name}"
        assert workspace.knowledge.masker.masked_columns(sql, workspace.run(sql)) == masked


def test_a_line_that_was_taken_for_a_footnote_can_be_made_data(opened):
    text = "Item,Kind,Size,Cost\nBolt,a,1,5\nNut,b,2,7\nPin,c,3,9\n\nWasher,,,\n"
    assert len(table(opened(text))) == 4
    assert table(opened(text, line_kind="Washer:data"))[-1][0] == "Washer"


def test_a_balance_that_stands_among_dated_rows_is_a_doubt_on_their_sum(opened):
    workspace = opened(STATEMENT.replace("\nClosing balance:", "Closing balance"))
    assert "'Closing balance' on line 8" in warnings(workspace, "SELECT sum(Amount) FROM t")
