"""What a watched program reports, its form in bytes, and recordings of it."""
