"""`meadow bench`: its options, its runs and its reports."""
