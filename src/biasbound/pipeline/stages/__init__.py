"""What each job does: read its inputs, call the library, write a record."""
