"""The three runs of the GPU bundle. Only the decode loop needs more than Python itself."""
