"""Gymnasium environments: one agent, alone."""
