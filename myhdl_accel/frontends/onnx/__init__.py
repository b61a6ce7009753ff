"""ONNX models: quantised ones for integer designs, and float ones for floating-point designs."""
