"""What a collection lacks, and collecting it."""
