from .browsing import Browsing as Browsing
from .comparing import comparable_columns as comparable_columns, same_answer as same_answer
from .federation.duckdb_types import TypeTally as TypeTally, as_duckdb_text as as_duckdb_text
from .federation.rows import LocalRows as LocalRows
from .paging import Pages as Pages
from .results import RowStream as RowStream, Unit as Unit
from .row_order import has_row_order as has_row_order
