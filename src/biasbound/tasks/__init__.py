"""Where data comes from: loaders, downloads and readers that give a `Task`."""
