"""The tests of poolfold.onnxruntime and its execution provider."""
