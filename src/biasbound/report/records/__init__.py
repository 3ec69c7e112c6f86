"""The types of the records that stages write and reports read. None of them loads torch.

A job is keyed by all that it imports, so the types of costly stages lie apart from those of the
analysis. Records of earlier releases must stay readable: a new field needs a default.
"""
