-- Marks the root of lprun's own corpus. It has no name, so its IDs have no prefix.
return {}
