"""Gives every suite the `harness` package and its fixtures."""

pytest_plugins = ["harness.fixtures"]
