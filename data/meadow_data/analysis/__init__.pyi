from .audit.auditor import Audit as Audit
from .audit.cleaning import Cleaned as Cleaned
from .audit.glance import Glance as Glance
from .audit.model import Problem as Problem
from .change.comparison import Comparison as Comparison, Dimension as Dimension, Request as Request
from .change.explain import Exhibit as Exhibit, explain as explain
from .change.words import conclusion_of as conclusion_of
from .forecast.series import ForecastRequest as ForecastRequest
from .forecast.words import (
    FORECAST_CHART as FORECAST_CHART,
    FORECAST_COLUMNS as FORECAST_COLUMNS,
    Forecast as Forecast,
)
from .measuring import expression as expression, name_of as name_of
from .metrics import NON_EVENT_DATE_WORDS as NON_EVENT_DATE_WORDS
from .pivot import pivot_sql as pivot_sql
from .suggestions.moves import Suggestion as Suggestion
from .suggestions.suggester import Asked as Asked
