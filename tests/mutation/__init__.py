"""Measures the verifier: small mechanical changes of good ports must cost them their verdict."""
