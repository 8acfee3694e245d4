from tests.suite.conftest import load, no_plugin_outlives_its_test  # noqa: F401
