"""The one HTTP server: the API, the review page, and the metrics and health of whichever command runs it."""
