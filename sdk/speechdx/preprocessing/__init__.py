"""Voice activity, crosstalk, background speech and recording quality."""
