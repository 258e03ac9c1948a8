"""`meadow bench`: its options, its runs and its reports."""

OWN_SET = "sample:questions"
