"""Whether a model is small enough to need the compact style of prompt."""

import re

from meadow_agents.llm.model import Model
from meadow_agents.llm.weights import PRESETS, is_embedded

_MOST_BILLIONS = 9
# In a name such as 8x7b or 30b-a3b the experts' size is not the model's.
_SIZE = re.compile(r"(?<![a-z\d.])e?(\d+(?:\.\d+)?)([bm])(?![a-z\d])", re.IGNORECASE)


def is_small(model: Model) -> bool:
    """By the size in its name. With none there, a model that runs on a laptop is taken to be."""
    if model.prompt_style != "auto":
        return model.prompt_style == "compact"
    name = PRESETS.get(model.name, model.name).rsplit("/", 1)[-1]
    sizes = [float(n) / (1 if unit in "bB" else 1_000) for n, unit in _SIZE.findall(name)]
    if sizes:
        return max(sizes) <= _MOST_BILLIONS
    is_by_ollama = model.name.startswith("ollama") and not name.endswith("cloud")
    return is_embedded(model.name) or (is_by_ollama and not re.search(r"\dx\d", name))
