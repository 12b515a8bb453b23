"""The command line: flags in, one call to a job, text out."""
