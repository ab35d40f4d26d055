"""The release. It is in the code, as a project's copy of the library has no package metadata."""

VERSION = "0.3.0"
