"""Consensus and matching between coders."""
