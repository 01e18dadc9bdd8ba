"""One package per kind of target. No code outside this package depends on which task it has."""
