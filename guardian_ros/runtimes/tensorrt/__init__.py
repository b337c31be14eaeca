"""TensorRT engines, through ONNX Runtime's provider: their shapes, their build and their cache.

No precision flag is ever set. Without one, ONNX Runtime up to 1.26 builds a strongly typed
network, which keeps the file's FP16 and FP32 where they are.
"""
