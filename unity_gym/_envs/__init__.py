"""The public classes. Each reshapes the pool's results for one API, and has no rules of its own."""
