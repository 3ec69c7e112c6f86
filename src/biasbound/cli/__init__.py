"""The `biasbound` command."""
