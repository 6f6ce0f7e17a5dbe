"""Makes a bundle from someone's own ONNX model."""
