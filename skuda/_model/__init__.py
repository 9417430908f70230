"""A fitted model as plain arrays: prediction, the saved format and its migrations."""
