"""Readers of the files that users bring: tables, arrays, image folders and lists of losses."""
