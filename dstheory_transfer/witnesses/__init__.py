"""The default rule: witnesses that are calibrated on a sample of the source, and then heard about each row."""
