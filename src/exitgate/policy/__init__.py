"""The policy as a value, and the pure decision over it."""
