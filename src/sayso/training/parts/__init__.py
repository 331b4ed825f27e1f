"""The text-independent parts that systems share, such as UBMs and factor matrices, and the settings that size them."""
