"""A static page that shows a collection, its balance and its findings."""
