"""The methods: how each is fitted, and the plain arrays that it predicts with."""
