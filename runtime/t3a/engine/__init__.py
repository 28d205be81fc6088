"""The public API, the observer, cameras and their commands, learning and upgrading. It alone holds the writer."""
