"""What the warehouse says about each source, for the commands and the UI."""
