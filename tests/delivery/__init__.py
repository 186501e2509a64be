"""The wheel, the images and the compose stack."""
