"""Lists of labelled images, their splits, and the tables that users supply."""
