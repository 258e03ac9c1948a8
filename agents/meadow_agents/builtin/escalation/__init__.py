"""What is done on doubt: the critic, the vote, second opinions and Sage's takeover."""
