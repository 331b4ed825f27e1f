"""Pretrained networks in ONNX form: finding one, its input features, and running it to get embeddings."""
