"""The client for GitHub's API. No other package knows GitHub's URLs, headers or replies."""
