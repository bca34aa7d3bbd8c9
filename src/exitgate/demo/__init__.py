"""`exitgate demo`: a small support agent, and stand-ins for those who receive from it."""
