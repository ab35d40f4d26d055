"""An HTTP client with rate limits, retries and deadlines."""
