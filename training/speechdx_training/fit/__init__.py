"""Model fitting: settings, features, folds and the run directory that caches them."""
