"""Agents that look ahead: minimax, alpha-beta and Monte Carlo tree search."""
