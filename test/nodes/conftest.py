from center_support import lab  # noqa: F401 (a fixture for this folder)
