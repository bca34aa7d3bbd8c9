"""The model exit. The gateway, the SDK transports and `run.llm` each only move its bytes."""
