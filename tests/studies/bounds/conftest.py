from tests.certificates.conftest import make  # noqa: F401
