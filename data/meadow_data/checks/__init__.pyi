from .finding import (
    DOUBT as DOUBT,
    FILE_DOUBTS as FILE_DOUBTS,
    FILE_WANTED as FILE_WANTED,
    LOCAL_ROWS as LOCAL_ROWS,
    LOST_FILTER as LOST_FILTER,
    PARTIAL_PERIOD as PARTIAL_PERIOD,
    UNSURE as UNSURE,
    Check as Check,
    Review as Review,
    Severity as Severity,
    is_fully_checked as is_fully_checked,
)
from .question import Question as Question
from .review import RULES as RULES
