"""Downloads, converts and stores the pretrained models."""
