"""The parts of the engine that can be switched off, to measure what each is worth."""

PARTS = {
    "reask": "Ask again when a query is missing or fails.",
    "mending": "Mend slips in code, and offer candidates for what may have been meant.",
    "second_opinion": "Draw further candidates when a small model's query is in doubt.",
    "empty_debugger": "Look into an empty result.",
    "attribute_detector": "Offer the planner this agent.",
    "schema_cleaner": "Offer the planner this agent.",
    "decomposer": "Offer the planner this agent.",
    "profile": "Show the model values, formats and the joins found.",
    "checks": "Check each query against the data.",
}
