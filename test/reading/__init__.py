"""Tests of the functions that read histories."""
