"""Arrays and options become checked scenes."""
