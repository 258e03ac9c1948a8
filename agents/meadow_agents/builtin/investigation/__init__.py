"""Open questions: explaining a change, choosing the next step, and concluding."""
