"""A double auction, built on a hub."""
