from .chart_spec import (
    CHART_KINDS as CHART_KINDS,
    ChartSpec as ChartSpec,
    columns_named as columns_named,
)
from .columns import (
    ResultColumn as ResultColumn,
    is_total_label as is_total_label,
    total_rows as total_rows,
)
from .funnel import summarise_funnel as summarise_funnel
from .model import (
    UNSOURCED_MARK as UNSOURCED_MARK,
    Cause as Cause,
    Citation as Citation,
    Conclusion as Conclusion,
    DataProblem as DataProblem,
    Evidence as Evidence,
    Prose as Prose,
)
from .numbers import (
    NumberFormat as NumberFormat,
    figure as figure,
    is_money as is_money,
    percent as percent,
)
from .outline import QueryOutline as QueryOutline
from .proof import Prover as Prover
from .result_digest import WHOLE_ROWS as WHOLE_ROWS, Digest as Digest, digest as digest
from .sourcing import Sources as Sources
from .summary import is_plain as is_plain, summarise as summarise
from .units import with_units as with_units
