"""One series per record or window, with features computed from its beats."""
