"""The `rlnotes` command, and what it runs."""
