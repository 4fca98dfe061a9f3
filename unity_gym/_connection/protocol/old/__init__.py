"""The generations before communication version 1.0.0: API-1 to API-14, 0.15.0 and 0.16.0."""
