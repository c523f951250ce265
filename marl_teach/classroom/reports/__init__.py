"""Writing the results: tables, pages and gradebooks."""
