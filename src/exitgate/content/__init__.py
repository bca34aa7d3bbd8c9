"""One module per shape of content, behind the interface in `editor`."""
