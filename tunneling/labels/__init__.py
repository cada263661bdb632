"""Labels for people: column titles with their units, in English and Chinese."""
