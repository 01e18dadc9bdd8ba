"""ECG records, as one series per beat or per record. `domain` is the entry point."""
