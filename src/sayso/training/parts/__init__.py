"""Training the parts that systems share, such as UBMs, factor matrices and word HMMs, in passes over a corpus."""
