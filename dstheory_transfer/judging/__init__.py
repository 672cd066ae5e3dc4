"""The one path that every source takes: count its rows, calibrate on a sample, then judge batch by batch."""
