"""GBIF, Wikidata and iNaturalist."""
