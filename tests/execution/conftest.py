from tests.running.conftest import calls, no_plugins_left, run  # noqa: F401
