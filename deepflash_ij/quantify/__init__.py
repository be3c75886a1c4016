"""Measurements of ROIs."""
