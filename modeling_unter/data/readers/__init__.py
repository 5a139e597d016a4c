"""One module a format. Each turns its input into rough records; `loading` validates them all in one place."""
