"""One thin module for each exit: describe the send, let `dispatch` clear it, then send."""
