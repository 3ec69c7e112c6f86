"""Tables and figures that compare spaces by their bits for an accuracy."""
