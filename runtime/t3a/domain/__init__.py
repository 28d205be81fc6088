"""Records, and the rules for visits, reviews and privacy. Nothing here reads or writes."""
