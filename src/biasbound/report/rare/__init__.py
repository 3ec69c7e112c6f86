"""How far laws fitted to the bulk of a loss predict its measured tail."""
