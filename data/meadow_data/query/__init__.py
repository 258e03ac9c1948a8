"""Running a query: its rows, its time limit, shared views and local rows."""
