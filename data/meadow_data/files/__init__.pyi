from .declared import (
    DeclaredTable as DeclaredTable,
    DeclaredTotal as DeclaredTotal,
    Disproved as Disproved,
)
from .exports import recording_export as recording_export
from .layout.ranges import RANGE as RANGE, CellRange as CellRange, column_index as column_index
from .options import ReadOptions as ReadOptions, Settled as Settled, chosen as chosen
from .settling import (
    answer_on_a_line as answer_on_a_line,
    answers_to as answers_to,
    table_beginning_at as table_beginning_at,
)
