"""`mend` turns a reply into single cases, and `repair` fits them to what a run saw."""
