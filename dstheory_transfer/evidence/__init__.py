"""Evidence sets, and the masses that they give. Equation numbers are those of Lv et al."""
