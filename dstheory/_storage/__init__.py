"""How masses are stored, and the algorithm that suits each storage. Sets are bitmasks here, never labels."""
