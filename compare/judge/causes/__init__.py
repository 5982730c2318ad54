"""Why two programs part, from the evidence around the first update that differs."""
