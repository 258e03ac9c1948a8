from .atomic import editing as editing, replacing as replacing
from .background import (
    in_background as in_background,
    is_any_running as is_any_running,
    wait_for as wait_for,
)
from .disk_store import DiskStore as DiskStore
from .display import (
    as_text as as_text,
    capital as capital,
    is_number as is_number,
    plural as plural,
    preview as preview,
    printable as printable,
    quoted as quoted,
    shorten as shorten,
    unmarked as unmarked,
)
from .encodings import guess_encoding as guess_encoding
from .extras import install_command as install_command
from .folders import (
    cache_folder as cache_folder,
    config_folder as config_folder,
    data_folder as data_folder,
)
from .hashing import digest as digest
from .matching import closest as closest
from .months import (
    MONTH_PATTERN as MONTH_PATTERN,
    MONTHS as MONTHS,
    SHORT_MONTHS as SHORT_MONTHS,
    WEEKDAYS as WEEKDAYS,
    month_number as month_number,
)
from .notices import leave_notice as leave_notice, take_notices as take_notices
from .period_words import (
    RELATIVE_PERIOD as RELATIVE_PERIOD,
    periods_in as periods_in,
    read_period as read_period,
    without_periods as without_periods,
)
from .periods import DAY as DAY, Period as Period, day_of as day_of
from .progress import reporting as reporting
from .scratch import require_room as require_room, scratch_folder as scratch_folder
from .time_zone import QUERY_FOR_ZONE as QUERY_FOR_ZONE, in_time_zone as in_time_zone
from .words import (
    FILLER_WORDS as FILLER_WORDS,
    fold as fold,
    name_words as name_words,
    spaced_out as spaced_out,
    text_words as text_words,
    word_set as word_set,
)
