"""One thin module for each outside library. They translate; the check decides."""
