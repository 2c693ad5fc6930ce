"""The tests of poolfold.torch."""
