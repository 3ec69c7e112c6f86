"""The one family of errors that bad input raises. Each message names the cause and the remedy."""


class BiasboundError(ValueError):
    """Base of the family."""


class DataError(BiasboundError):
    """Arrays, losses or a file that cannot be used as given."""


class SettingError(BiasboundError):
    """An argument or config value that is unknown or impossible."""


class ModelError(BiasboundError):
    """A network or weights file that is not supported."""


class DownloadError(BiasboundError):
    """A dataset that could not be fetched or failed its checksum."""


class ResourceError(BiasboundError):
    """Work that needs a device, memory or disk space that is not there."""


class ConvergenceError(BiasboundError):
    """A solver or fit that diverged, so that it has no result to give."""


class ArtifactError(BiasboundError):
    """A stored artifact that is damaged, stale or of an unknown format version."""
