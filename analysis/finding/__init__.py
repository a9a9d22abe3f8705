"""What every way of finding plants shares, and the way that needs no training."""
