"""The targets that look after artifacts: keep_keys, adopt, superseded and snapshot."""
