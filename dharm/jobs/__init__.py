"""The parts of a scheduled job: its file, its inbox, its versions and what it delivers."""
