"""Tests of the routines that keep histories."""
