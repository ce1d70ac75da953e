"""Benchmarks. They print figures and take no part in passing or failing CI. README.md says how to run them."""
