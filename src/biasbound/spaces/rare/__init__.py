"""The far lower tail of a small network space, measured without assuming a law."""
