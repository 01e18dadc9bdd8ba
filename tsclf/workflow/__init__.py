"""The commands as functions: files in, run directories and reports out."""
