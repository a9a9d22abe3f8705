"""What turns a function into an algorithm: its parameters, its files and its worker."""
