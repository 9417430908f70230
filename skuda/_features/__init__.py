"""Reading a user's matrix in blocks, scaling its columns, and projecting its rows."""
