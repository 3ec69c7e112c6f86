"""One module for each built-in task. None imports another, the registry or the downloader."""
