"""Certificates for any architecture, from one draw of the weights."""
