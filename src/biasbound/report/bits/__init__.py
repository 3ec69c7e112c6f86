"""Tables and figures of inductive bias."""
