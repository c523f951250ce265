"""A hub that routes messages, holds state and enforces rules, and two such rules."""
