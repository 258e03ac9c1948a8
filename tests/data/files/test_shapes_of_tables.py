"""Several tables in one sheet, surveys, and files with no header."""

import pytest

from meadow_data import Workspace
from tests.data.files.conftest import notes, table, warnings

TOWNS = "town,visitors\nAlder,50\nBirch,30\nCedar,20\n"
PAGES = "page,views,share\nHome,400,0.5\nBlog,90,0.25\nHelp,7,0.1\nJobs,5,0.1\nNews,3,0.1\n"
GAPS = ("", "n/a", "absent")


def sizes(workspace):
    return {t.name: len(table(workspace, t.sql_name)) - 1 for t in workspace.schema.tables}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"{TOWNS}\n{PAGES}", {"t": 3, "t_2": 5}),
        (f"{PAGES}\n{TOWNS}", {"t": 5, "t_2": 3}),
        (f"{TOWNS}{PAGES}", {"t": 3, "t_2": 5}),
        (f"# Towns\n{TOWNS}\n\n# Pages\n{PAGES}\nSource: us\n", {"t": 3, "t_2": 5}),
        (f"{TOWNS}Browsers,\nname,users\nLynx,1\n\n{PAGES}", {"t": 3, "t_2": 1, "t_3": 5}),
        (f"{TOWNS}\nBy year\ntown,2022,2023\nAlder,1,2\nBirch,3,5\n", {"t": 3, "t_2": 2}),
        (f"{TOWNS}\nOwners\ntown,owner\nAlder,Ann\nBirch,Bo\n", {"t": 3, "t_2": 2}),
        (f"North\n{TOWNS}\nSouth\n{TOWNS}", {"t": 3, "t_2": 3}),
        (
            "Info,Header,Name,Value\nInfo,Data,x,y\nFee,Header,n,m\nFee,Data,1,2\nFee,Data,3,4\n",
            {"t": 1, "t_2": 2},
        ),
        *((f"Town,Visitors{TOWNS[13:]}\nDale,{gap}\nElm,9\nFir,8\n", {"t": 6}) for gap in GAPS),
        (f"{TOWNS}\n{TOWNS}", {"t": 6}),
        (f"{TOWNS}\nSouth,\nDale,7\nElm,9\n", {"t": 6}),
        (TOWNS.replace("\n", "\n\n"), {"t": 3}),
        (f"Account,Main\nOpening balance,100\nClosing balance,120\n\n{PAGES}", {"t": 5}),
        (f"{TOWNS}\nSource:,ONS\nNote 1:,rounded\nNote 2:,estimated\n", {"t": 3}),
    ],
)
def test_tables_down_one_file(opened, content, expected):
    assert sizes(opened(content)) == expected


def test_a_split_is_told_and_can_be_undone(opened):
    assert "Another table begins on line 6" in notes(opened(f"{TOWNS}\n{PAGES}"))
    assert sizes(opened(f"{TOWNS}\n{PAGES}", header_row="1")) == {"t": 9}


def test_a_surveys_options_name_its_columns(opened):
    rows = "".join(f"{900 + n},Bus,,Sales\n{800 + n},,Train,Care\n" for n in range(3))
    header, *answers = table(opened(f"Respondent ID,Travel?,,Team\n,Bus,Train,Response\n{rows}"))
    assert (header, len(answers)) == (("Respondent ID", "Travel? Bus", "Travel? Train", "Team"), 6)


@pytest.mark.parametrize(
    ("content", "rows", "is_doubt"),
    [
        ("Ann,a@example.test,Lyon\nBo,b@example.test,Ghent\n", 2, False),
        ("Ann Lee,AB12,Lyon\nBo Chan,CD34,Ghent\nCy Diaz,EF56,Porto\n", 3, True),
        ("MX,Mexico City\nFR,Paris\nPE,Lima\n", 3, True),
        ("name,city\nAnn,Lyon\nBo,Ghent\n", 2, False),
        ("gattung,art\nQuercus,Robur\nFagus,Sylvatica\n", 2, False),
        ("Ann,Lyon\nBo,Ghent\nCy,Porto\n", 2, True),
    ],
)
def test_a_first_row_of_words(opened, content, rows, is_doubt):
    workspace = opened(content)
    assert sizes(workspace) == {"t": rows}
    assert ("--header-row" in warnings(workspace, "SELECT count(*) FROM t")) == is_doubt


def test_in_private_a_row_that_may_be_data_gives_no_names(tmp_path):
    (path := tmp_path / "t.csv").write_text("Ann,Lyon\nBo,Ghent\nCy,Porto\n")
    assert "Lyon" in Workspace.open(path).context("Who?").text
    workspace = Workspace.open(path, private=True)
    assert "Lyon" not in workspace.context("Who?").text and sizes(workspace) == {"t": 3}
