"""Tables and figures, drawn from records. Nothing is computed here."""
