"""`rlnotes gtp`: our agents behind the Go Text Protocol. No module here loads torch when it is imported."""
