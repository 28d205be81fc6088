"""The four datasets of the T3A paper: where they come from, and how they are laid out. None of this needs torch."""
