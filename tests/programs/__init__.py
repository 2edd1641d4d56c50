"""Generated programs: each must port to what computes the same, or be refused by ``convert``."""
