"""The targets that look after artifacts: adopt, superseded and snapshot."""
