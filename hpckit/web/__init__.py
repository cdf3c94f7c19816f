"""The two studies as people take them, in a browser."""
