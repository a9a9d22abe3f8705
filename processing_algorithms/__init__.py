"""One typed function for each algorithm. Only the standard library is imported at the top."""
