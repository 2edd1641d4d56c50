"""Turns function bodies into ``model.ir``."""
