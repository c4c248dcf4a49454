"""What runs a model other than ONNX Runtime alone: TensorRT's plans, and PyTorch itself."""
