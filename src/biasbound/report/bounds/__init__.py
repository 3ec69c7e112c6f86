"""Tables and figures of the certified test error."""
