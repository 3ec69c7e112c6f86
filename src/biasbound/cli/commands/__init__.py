"""Each command's options. The work is imported when the command runs."""
