"""The providers and models that there are, their prices, and the owner's choices among them."""
