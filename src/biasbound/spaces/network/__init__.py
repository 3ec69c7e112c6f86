"""The hypothesis space of fully connected ReLU networks, trained from random seeds."""
