"""`cronium init`: registers the GitHub App through a browser, and saves what the dispatcher needs."""
