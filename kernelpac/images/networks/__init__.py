"""Pretrained networks: their files, DINOv2 on ONNX Runtime, and other models on transformers."""
