"""Material maps: a class label for every pixel of a frame."""
