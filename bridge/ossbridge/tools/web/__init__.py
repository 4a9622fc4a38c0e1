"""Search, fetch and find in page. Imported only when the operator has turned the web on."""
