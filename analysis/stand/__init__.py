"""The stand of plants: its rows and gaps, its flights, and each plant through them."""
