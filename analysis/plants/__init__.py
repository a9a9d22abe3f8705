"""Plants as geometry: annotations, matching and statistics."""
